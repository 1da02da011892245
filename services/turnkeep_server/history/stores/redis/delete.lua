-- Removes a session and returns 1, or returns 0 if it is absent or the revision differs.
local _, id, checks_revision, expected, tenant, user = unpack(ARGV)

local session = load(id)
if not (session and session.live) or (checks_revision == '1' and session.revision ~= expected) then return 0 end
drop(id, session)
if session.damaged then
  -- It may no longer say where it is listed, so its owner's listing is searched.
  for _, position in ipairs(redis.call('ZRANGE', base .. 'list:' .. user, 0, -1)) do
    if id_at(position) == id then unlist({tenant = tenant, user = user, position = position}) end
  end
end
return 1
