-- Adds to a tenant's counters: ARGV is the tenant and then names and amounts. Given none, returns them all.
local key = base .. 'counters:' .. ARGV[1]
local LARGEST = '9223372036854775807'

if #ARGV == 1 then return redis.call('HGETALL', key) end
for place = 2, #ARGV, 2 do
  if type(redis.pcall('HINCRBY', key, ARGV[place], ARGV[place + 1])) == 'table' then
    redis.call('HSET', key, ARGV[place], LARGEST)
  end
end
