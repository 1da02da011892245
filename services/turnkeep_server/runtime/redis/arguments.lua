-- Goes before every script. A second key says that the last argument holds many, each after its length.
local ARGV = ARGV
if KEYS[2] then
  local sent, packed, at = ARGV, ARGV[#ARGV], 1
  ARGV = {}
  for place = 1, #sent - 1 do ARGV[place] = sent[place] end
  for place = #sent, math.huge do
    if at > #packed then break end
    ARGV[place], at = struct.unpack('>I4c0', packed, at)
  end
end
