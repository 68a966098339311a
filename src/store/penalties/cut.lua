-- Notes a cut answer, and pauses its host after too many.
--
-- Needs   clock.lua, bounded.lua
-- Keys    the times of the last cuts, newest first, as doubles in a hash by
--         host; those hosts, scored by expiry; paused hosts, scored by the end
-- Args    the host; how many cuts; within what time; the pause's duration
-- Reply   1 if the host is now paused, else 0

local cuts, cut_ends, pauses = unpack(KEYS)
local host, count, span = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local times = struct.pack('<d', now) .. (call('HGET', cuts, host) or '')
times = string.sub(times, 1, 8 * count)

save(cuts, cut_ends, 10000, host, times, now + span)

if #times < 8 * count or struct.unpack('<d', times, #times - 7) <= now - span then
    return 0
end

if not call('ZSCORE', pauses, host) then
    make_room(pauses, 1000)
end

call('ZADD', pauses, now + ARGV[4], host)
keep(pauses, now + ARGV[4])

return 1
