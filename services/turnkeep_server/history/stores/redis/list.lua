-- Returns a listing's next positions, greatest first, each followed by its head or, if it has expired, by 0.
local _, listing, below, size = unpack(ARGV)

local rows = {}
for _, position in ipairs(
  redis.call('ZRANGE', base .. 'list:' .. listing, below, '-', 'BYLEX', 'REV', 'LIMIT', 0, size)
) do
  local session = load(id_at(position))
  rows[#rows + 1] = position
  rows[#rows + 1] = session and session.live and session.position == position and session.head or 0
end
return rows
