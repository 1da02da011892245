-- Marks a service's keys with their format, so that older servers refuse them, and refuses a newer one.
-- ARGV: this server's format.
local key = KEYS[1] .. 'format'
local found = redis.call('GET', key)
if not found then
  redis.call('SET', key, ARGV[1])
elseif not tonumber(found) then
  return redis.error_reply('TURNKEEP_DAMAGED format')
elseif tonumber(found) > tonumber(ARGV[1]) then
  return redis.error_reply('TURNKEEP_FORMAT ' .. found .. ' ' .. ARGV[1])
elseif tonumber(found) < tonumber(ARGV[1]) then
  redis.call('SET', key, ARGV[1])
end
