-- ARGV is `hits` or `link`, and then tenants, names, times of storing and values. Adds to the hits, or sets
-- the link, of each entry that has not been replaced. Returns 1 or 0 for each.
local field = ARGV[1]

local changed = {}
for place = 2, #ARGV, 4 do
  local tenant, name, stored, value = unpack(ARGV, place, place + 3)
  local entry = load(tenant, name, 'stored')
  local current = entry and entry[2] == stored
  if current and field == 'link' then
    redis.call('HSET', entry_key(tenant, name), field, value)
  elseif current then
    redis.pcall('HINCRBY', entry_key(tenant, name), field, value)  -- One damaged count must not stop the rest.
  end
  changed[#changed + 1] = current and 1 or 0
end
return changed
