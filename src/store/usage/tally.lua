-- Adds to a workspace's tally of one minute, or reads those of several.  Each
-- is a hash of counts by the numbers of core/limits/sg_tally.h.
--
-- Keys    the minutes
-- Args    "NUMBER COUNT ..." to add to the first, or ''; how long it is kept
-- Reply   the number and the count of all that was read

local SINCE = tostring(SG_TALLY_TIME_FIELD)

for number, count in string.gmatch(ARGV[1], '(%d+) (%d+)') do
    redis.call(number == SINCE and 'HSETNX' or 'HINCRBY', KEYS[1], number, count)
end

if ARGV[1] ~= '' then
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
    return {}
end

local reply = {}

for _, key in ipairs(KEYS) do
    for _, value in ipairs(redis.call('HGETALL', key)) do
        reply[#reply + 1] = tonumber(value)
    end
end

return reply
