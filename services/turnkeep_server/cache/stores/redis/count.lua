-- Returns how many live entries have the label or, given '', are the tenant's.
local tenant, label = unpack(ARGV)
return redis.call('ZCOUNT', index_key(tenant, label), now_ms(), '+inf')
