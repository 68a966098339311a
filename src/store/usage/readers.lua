-- Lets those who read a workspace's usage tell the workers that are late with
-- its counts; see sg_usage_readers.h.
--
-- Keys    1  readers: the fingerprints of workspaces, scored by when each was
--            last read, in ms
--         2  late: exists while a worker is late
-- Args    from a reader, the fingerprints; from a worker that is late, none
-- Reply   to a reader, { 1 } if a worker is late and else { 0 }; to a worker,
--         the fingerprints

-- Four ticks, in ms.
local KEPT = '1000'
local MAX_READERS = 1000

local call, readers, late = redis.call, KEYS[1], KEYS[2]

if #ARGV == 1 then
    call('SET', late, '', 'PX', KEPT)
    return call('ZRANGE', readers, '0', '-1')
end

if call('EXISTS', late) == 0 then
    return { 0 }
end

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

for i = 1, #ARGV - 1 do
    call('ZADD', readers, now, ARGV[i])
end

call('ZREMRANGEBYSCORE', readers, '-inf', now - KEPT)
call('ZREMRANGEBYRANK', readers, 0, -MAX_READERS - 1)
call('PEXPIRE', readers, KEPT)

return { 1 }
