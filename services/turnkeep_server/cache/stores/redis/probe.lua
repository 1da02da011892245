-- Returns the entry or 0, the epoch, and what is left of a claim's lease.
local tenant, name, for_ticket, open_ms = unpack(ARGV)

local entry = load_answer(tenant, name)
if entry and for_ticket == '0' then return {entry, 0, 0} end
local epoch = tonumber(redis.call('ZSCORE', epochs_key, tenant) or 0)
return {entry or 0, epoch, lease_left(tenant, name, open_ms) or 0}
