-- Returns 1 if an invalidation since the epoch has left one of the marks, or else 0.
local tenant, _, epoch, marks = unpack(ARGV)
return invalidated(tenant, epoch, marks) and 1 or 0
