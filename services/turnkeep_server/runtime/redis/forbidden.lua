-- Returns those of the commands in ARGV that this user may not run. One that was refused in the middle of
-- another script would leave that script half done.
local forbidden = {}
for _, name in ipairs(ARGV) do
  -- Redis checks only a command that has enough arguments, and raises on one that it does not know.
  local words = {name}
  for _ = 1, 6 do
    local checked, allowed = pcall(redis.acl_check_cmd, unpack(words))
    if checked then
      if not allowed then forbidden[#forbidden + 1] = name end
      break
    end
    words[#words + 1] = KEYS[1]
  end
end
return forbidden
