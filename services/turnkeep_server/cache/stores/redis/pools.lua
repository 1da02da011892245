-- Returns the names of a tenant's pools.
local tenant, life_ms = unpack(ARGV)
return redis.call('ZRANGE', pools_key(tenant), now_ms() - life_ms, '+inf', 'BYSCORE')
