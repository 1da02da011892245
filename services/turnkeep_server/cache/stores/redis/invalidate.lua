-- Ends the epoch, and removes the named entry or else a batch of those with the label.
-- Returns how many were live, and how many remain.
local tenant, name, label, batch, ends_epoch = unpack(ARGV)

if ends_epoch == '1' then
  local epoch = tonumber(redis.call('ZSCORE', epochs_key, tenant)) or 0
  redis.call('ZADD', epochs_key, math.max(now_ms(), epoch + 1), tenant)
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
