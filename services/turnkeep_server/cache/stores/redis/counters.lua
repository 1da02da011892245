-- ARGV is a tenant and then days, where '' is all time. Returns each day's counters.
local found = {}
for place = 2, #ARGV do found[place - 1] = redis.call('HGETALL', counters_key(ARGV[1], ARGV[place])) end
return found
