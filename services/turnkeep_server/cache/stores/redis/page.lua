-- Returns the names and expiries of the label's live entries, last to expire first, that follow a given one.
local tenant, label, expiry, name, limit = unpack(ARGV)
local key = index_key(tenant, label)

local ties = redis.call('ZCOUNT', key, expiry, expiry)
local rows = redis.call('ZRANGE', key, expiry, now_ms(), 'BYSCORE', 'REV', 'LIMIT', 0, limit + ties, 'WITHSCORES')

-- Lua's own `<` on text follows the locale, and a sorted set's order does not.
local function precedes(first, second)
  for place = 1, #first do
    local a, b = string.byte(first, place), string.byte(second, place) or -1
    if a ~= b then return a < b end
  end
  return false
end

local found = {}
for place = 1, #rows, 2 do
  local own = tonumber(rows[place + 1])
  if name == '' or own < tonumber(expiry) or precedes(rows[place], name) then
    found[#found + 1] = rows[place]
    found[#found + 1] = own
  end
end
return found
