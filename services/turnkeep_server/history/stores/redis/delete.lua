-- Removes a session and returns 1, or returns 0 if the revision differs.
local _, id, expected = unpack(ARGV)

local session = load(id)
if not (session and session.live and session.revision == expected) then return 0 end
drop(id, session)
return 1
