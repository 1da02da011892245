-- Returns how many entries each of the tenants in ARGV has in this bucket.
local sizes = {}
for place, tenant in ipairs(ARGV) do sizes[place] = redis.call('ZCARD', index_key(tenant, '')) end
return sizes
