-- Sets the mark, if given one, and removes the named entry or else a batch of those with the label.
-- Returns how many were live, and how many remain.
local tenant, name, label, batch, mark = unpack(ARGV)

if mark ~= '' then
  local epoch = math.max(now_ms(), (tonumber(redis.call('ZSCORE', epochs_key, tenant)) or 0) + 1)
  redis.call('ZADD', epochs_key, epoch, tenant, epoch, tenant .. ':' .. mark)
end

local live, remaining = 0, 0
if name ~= '' then
  live = drop(tenant, name)
else
  local key = index_key(tenant, label)
  local all_doomed = redis.call('ZCARD', key) == redis.call('ZCARD', index_key(tenant, ''))
  for _, doomed in ipairs(redis.call('ZRANGE', key, 0, batch - 1)) do
    live = live + drop(tenant, doomed, all_doomed)
    redis.call('ZREM', key, doomed)  -- Also when the record of its labels was evicted.
  end
  remaining = redis.call('ZCARD', key)
end
settle(tenant)
return {live, remaining}
