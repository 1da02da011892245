-- Adds `digest=distance` to a live entry's reports and returns 1, or returns 0 if there is no such entry.
local tenant, name, prompt_digest, distance = unpack(ARGV)

local entry = load(tenant, name, 'reports')
if not entry or #entry == 1 then return 0 end
local reports = {prompt_digest .. '=' .. distance}
for report, reported in string.gmatch(entry[2] or '', '((%S+)=%S+)') do
  if reported ~= prompt_digest then reports[#reports + 1] = report end
end
redis.call('HSET', entry_key(tenant, name), 'reports', table.concat(reports, ' '))
return 1
