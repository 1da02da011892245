-- Ends the holder's lease and returns 1, or returns 0 if it has none.
local tenant, name, holder, open_ms = unpack(ARGV)

local key = claim_key(tenant, name)
if redis.call('GET', key) ~= holder or lease_left(tenant, name, open_ms) == 0 then return 0 end
redis.call('SET', key, '', 'PX', open_ms)
return 1
