-- ARGV is a tenant, how many days are kept, and then days, names and amounts. The day '' is all time.
local tenant, days_kept = ARGV[1], ARGV[2]
local LARGEST, DAY_MS = '9223372036854775807', 86400000

for place = 3, #ARGV, 3 do
  local day, name, amount = unpack(ARGV, place, place + 2)
  local key = counters_key(tenant, day)
  if type(redis.pcall('HINCRBY', key, name, amount)) == 'table' then redis.call('HSET', key, name, LARGEST) end
  if day ~= '' then redis.call('PEXPIREAT', key, whole((day + days_kept) * DAY_MS)) end
end
