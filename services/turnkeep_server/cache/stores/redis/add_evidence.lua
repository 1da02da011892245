-- Adds `number:record` to a pool, trims it, and notes that the tenant has that pool.
local tenant, pool, pool_name, record, kept, life_ms = unpack(ARGV)
local key, now = evidence_key(tenant, pool), now_ms()

-- From the time, so that numbers still rise after a pool has expired.
local last = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
local number = last and last + 1 or now * 1000
redis.call('ZADD', key, whole(number), whole(number) .. ':' .. record)
redis.call('ZREMRANGEBYSCORE', key, '-inf', whole(number - kept))
redis.call('PEXPIREAT', key, whole(now + life_ms))

redis.call('ZADD', pools_key(tenant), now, pool_name)
redis.call('ZREMRANGEBYSCORE', pools_key(tenant), '-inf', now - life_ms)
redis.call('PEXPIREAT', pools_key(tenant), whole(now + life_ms))
