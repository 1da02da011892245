-- Removes a batch of a user's sessions. Returns how many were live, and how many remain.
local _, tenant, user, batch = unpack(ARGV)

local live = 0
for _, position in ipairs(redis.call('ZRANGE', base .. 'list:' .. user, 0, batch - 1)) do
  local session = load(id_at(position))
  if session and session.live then live = live + 1 end
  drop(id_at(position), session)
  -- Also when the session itself was evicted.
  unlist({tenant = tenant, user = user, position = position})
end
return {live, redis.call('ZCARD', base .. 'list:' .. user)}
