-- ARGV is a tenant and then names and expiries. Removes those entries, bar any that were stored again since.
local tenant = ARGV[1]

for place = 2, #ARGV, 2 do
  local name, expiry = ARGV[place], ARGV[place + 1]
  if redis.call('ZSCORE', index_key(tenant, ''), name) == expiry then drop(tenant, name) end
end
settle(tenant)
