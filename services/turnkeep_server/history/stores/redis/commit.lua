-- Applies a change and returns 1, or returns 0 if a precondition fails.
-- After the named arguments come five lists, each led by its length: numbers to remove, numbers and messages
-- to add, numbers to pin, state to set, and state to remove. Numbers stay text, which Lua cannot round.
local NAMED = 15
local _, id, tenant, user, must_exist, expected, revision, head, position, expire, sets_summary, summary,
  receipt, receipt_text, receipts_kept = unpack(ARGV, 1, NAMED)
local BATCH = 1000  -- Even, so that pairs stay together. `unpack` fails at about 8,000 values.

local session = load(id)
local live = session ~= nil and session.live
if live and session.damaged then damaged() end
if live ~= (must_exist == '1') or (live and session.revision ~= expected) then return 0 end

local main, numbers_key, pinned_key, state_key, receipts_key = keys_of(id)
if live and receipt ~= '' and redis.call('HGET', main, 'receipt:' .. receipt) then return 0 end
local list_end = NAMED

local function next_list()
  local first = list_end + 2
  list_end = first + tonumber(ARGV[first - 1]) - 1
  return first, list_end
end

local function in_batches(command, key, values, first, last)
  local changed = 0
  for start = first, last, BATCH do
    changed = changed + redis.call(command, key, unpack(values, start, math.min(start + BATCH - 1, last)))
  end
  return changed
end

local function index_numbers(key, first, last, step)
  local scored = {}
  for place = first, last, step do
    local size = #scored
    scored[size + 1], scored[size + 2] = ARGV[place], ARGV[place]
  end
  in_batches('ZADD', key, scored, 1, #scored)
end

if not live then drop(id, session) end
local count = live and session.count or 0

local first, last = next_list()
count = count - in_batches('HDEL', main, ARGV, first, last)
in_batches('ZREM', numbers_key, ARGV, first, last)
in_batches('ZREM', pinned_key, ARGV, first, last)

first, last = next_list()
count = count + in_batches('HSET', main, ARGV, first, last)
index_numbers(numbers_key, first, last, 2)

first, last = next_list()
index_numbers(pinned_key, first, last, 1)

in_batches('HSET', state_key, ARGV, next_list())
in_batches('HDEL', state_key, ARGV, next_list())

redis.call('HSET', main, 'format', FORMAT, 'revision', revision, 'head', head, 'expire', expire,
  'position', position, 'tenant', tenant, 'user', user, 'count', count)

if sets_summary == '1' then redis.call('HSET', main, 'summary', summary) end

if receipt ~= '' and redis.call('HSET', main, 'receipt:' .. receipt, receipt_text) == 1 then
  if redis.call('RPUSH', receipts_key, receipt) > tonumber(receipts_kept) then
    redis.call('HDEL', main, 'receipt:' .. redis.call('LPOP', receipts_key))
  end
end

redis.call('ZADD', base .. 'list:' .. tenant, 0, position)
redis.call('ZADD', base .. 'list:' .. user, 0, position)
if live and session.position ~= position then unlist(session) end

if expire == '' then redis.call('ZREM', expiry_key, id) else redis.call('ZADD', expiry_key, expire, id) end
return 1
