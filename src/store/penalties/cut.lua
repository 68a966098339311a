-- Counts an answer that was cut at the response cap.  If its host has had too
-- many cuts within the window, the host is paused for this workspace.
--
-- Needs   clock.lua, bounded.lua
-- Keys    1  cuts: a hash by host, of the times of its last cuts as doubles,
--            newest first
--         2  the hosts of that hash, scored by expiry
--         3  pauses: the paused hosts, scored by the pause's end
-- Args    1  the host
--         2  the number of cuts that leads to a pause
--         3  the length of the window in which they must fall
--         4  the duration of the pause
-- Reply   1 if this cut has begun or extended a pause, else 0

local MAX_CUT_HOSTS, MAX_PAUSES = 10000, 1000

local cuts, cut_ends, pauses = unpack(KEYS)
local host, count, window = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local times = struct.pack('<d', now) .. (call('HGET', cuts, host) or '')
times = string.sub(times, 1, 8 * count)

put_bounded(cuts, cut_ends, MAX_CUT_HOSTS, host, times, now + window)

if #times < 8 * count or struct.unpack('<d', times, #times - 7) <= now - window then
    return 0
end

if not call('ZSCORE', pauses, host) then
    make_room(pauses, MAX_PAUSES)
end

call('ZADD', pauses, now + ARGV[4], host)
extend_expiry(pauses, now + ARGV[4])

return 1
