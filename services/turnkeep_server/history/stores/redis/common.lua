-- Goes before each history script. docs/redis.md describes the keys.
-- ARGV[1] is always the time in microseconds, on the clock that set the sessions' expiry.
local FORMAT = 1
local base, now = KEYS[1], tonumber(ARGV[1])
local expiry_key = base .. 'expiry'

local function keys_of(id)
  local main = base .. 'session:' .. id
  return main, main .. ':numbers', main .. ':pinned', main .. ':state', main .. ':receipts'
end

-- What is stored of a session, expired or not; nil if nothing is. Call it before writing anything.
local function load(id)
  local row = redis.call('HMGET', base .. 'session:' .. id,
    'format', 'revision', 'head', 'expire', 'position', 'tenant', 'user', 'count')
  if not row[1] then return nil end
  if tonumber(row[1]) > FORMAT then error({err = 'TURNKEEP_FORMAT ' .. row[1] .. ' ' .. FORMAT}) end
  return {
    revision = row[2], head = row[3], live = row[4] == '' or tonumber(row[4]) > now,
    position = row[5], tenant = row[6], user = row[7], count = tonumber(row[8]),
  }
end

local function unlist(session)
  redis.call('ZREM', base .. 'list:' .. session.tenant, session.position)
  redis.call('ZREM', base .. 'list:' .. session.user, session.position)
end

local function drop(id, session)
  redis.call('UNLINK', keys_of(id))
  redis.call('ZREM', expiry_key, id)
  if session then unlist(session) end
end

-- A position is 16 digits of time and then the session's id.
local function id_at(position)
  return string.sub(position, 17)
end
