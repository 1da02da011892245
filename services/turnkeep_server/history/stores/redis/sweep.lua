-- Removes a batch of expired sessions. Returns how many.
local due = redis.call('ZRANGE', expiry_key, '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[2])
for _, id in ipairs(due) do drop(id, load(id)) end
return #due
