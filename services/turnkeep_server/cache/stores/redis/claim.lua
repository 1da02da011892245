-- Returns the name of a `Claim`.
local tenant, name, holder, lease_ms, open_ms = unpack(ARGV)

if load(tenant, name) then return 'STORED' end
local left = lease_left(tenant, name, open_ms)
if left == 0 then return 'OPEN' end
if left then return redis.call('GET', claim_key(tenant, name)) == holder and 'GRANTED' or 'HELD' end
redis.call('SET', claim_key(tenant, name), holder, 'PX', lease_ms + open_ms)
return 'GRANTED'
