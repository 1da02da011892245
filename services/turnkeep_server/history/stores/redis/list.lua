-- Returns a listing's next positions, greatest first, each followed by its head,
-- by 0 if it has expired, or by 1 if it is damaged.
local _, listing, below, size = unpack(ARGV)

local rows = {}
for _, position in ipairs(
  redis.call('ZRANGE', base .. 'list:' .. listing, below, '-', 'BYLEX', 'REV', 'LIMIT', 0, size)
) do
  local session = load(id_at(position))
  rows[#rows + 1] = position
  if not (session and session.live) then
    rows[#rows + 1] = 0
  else
    rows[#rows + 1] = session.damaged and 1 or session.position == position and session.head or 0
  end
end
return rows
