-- Returns a pool's records above a number, each as `number:record`.
local tenant, pool, after = unpack(ARGV)
return redis.call('ZRANGE', evidence_key(tenant, pool), '(' .. after, '+inf', 'BYSCORE')
