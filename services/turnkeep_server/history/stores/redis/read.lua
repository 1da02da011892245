-- Returns one view of a session, or nil.
local _, id, after, before, newest_first, limit, max_bytes, wants_pinned, wants_state, wants_summary,
  first_number, last_number, receipt = unpack(ARGV)
local PAGE = 256

local session = load(id)
if not (session and session.live) then return nil end
if session.damaged then damaged() end
local main, numbers_key, pinned_key, state_key = keys_of(id)

local function message(number)
  return redis.call('HGET', main, number) or damaged()
end

local function span()
  -- Eviction takes single keys, and a session that has lost one must not pass for a shorter session.
  if redis.call('ZCARD', numbers_key) ~= session.count then damaged() end
  local messages, room, bytes_left = {}, tonumber(limit) or math.huge, tonumber(max_bytes) or math.huge
  local from = newest_first == '1' and before or after
  while true do
    local size, page = math.min(room + 1, PAGE), nil
    if newest_first == '1' then
      page = redis.call('ZRANGE', numbers_key, '(' .. from, '(' .. after, 'BYSCORE', 'REV', 'LIMIT', 0, size)
    else
      page = redis.call('ZRANGE', numbers_key, '(' .. from, '(' .. before, 'BYSCORE', 'LIMIT', 0, size)
    end
    for _, number in ipairs(page) do
      if room == 0 or (bytes_left <= 0 and #messages > 0) then return messages, 1 end
      local data = message(number)
      messages[#messages + 1] = data
      room, bytes_left, from = room - 1, bytes_left - #data, number
    end
    if #page < size then return messages, 0 end
  end
end

local messages, more, pinned = {}, 0, {}
if after ~= '' then messages, more = span() end
if wants_pinned == '1' then
  for place, number in ipairs(redis.call('ZRANGE', pinned_key, 0, -1)) do pinned[place] = message(number) end
end

return {
  session.revision, session.head, messages, more, pinned,
  wants_state == '1' and redis.call('HGETALL', state_key) or {},
  wants_summary == '1' and redis.call('HGET', main, 'summary') or '',
  first_number ~= '' and redis.call('ZRANGE', numbers_key, first_number, last_number, 'BYSCORE') or {},
  {receipt ~= '' and redis.call('HGET', main, 'receipt:' .. receipt) or nil},
}
