-- Adds to a workspace's usage tally of one minute, or reads the tallies of
-- several minutes.  A tally is a hash of counts, whose fields are the numbers
-- that core/limits/sg_tally.h gives them.
--
-- To add:
--
-- Keys    1  the minute's tally
-- Args    1  the time for SG_TALLY_TIME_FIELD, which keeps the earliest
--         then each field and its count; one at least
-- Reply   nil
--
-- To read:
--
-- Keys    the tallies
-- Args    1  ''
-- Reply   for each tally: each field and its count, and then SG_TALLY_END and 0

if ARGV[1] ~= '' then
    local call, key, last = redis.call, KEYS[1], #ARGV - 1

    -- Redis takes a string faster than it converts a number.
    local SINCE, KEPT = 'SG_TALLY_TIME_FIELD', 'SG_TALLY_KEPT'

    -- Every tally has that field, so without it there is nothing to add to.
    if call('HSETNX', key, SINCE, ARGV[1]) == 1 then
        call('PEXPIRE', key, KEPT)
        call('HSET', key, unpack(ARGV, 2, last))
        return
    end

    if tonumber(ARGV[1]) < tonumber(call('HGET', key, SINCE)) then
        call('HSET', key, SINCE, ARGV[1])
    end

    for i = 2, last, 2 do
        call('HINCRBY', key, ARGV[i], ARGV[i + 1])
    end

    return
end

local reply = {}

for _, key in ipairs(KEYS) do
    for _, value in ipairs(redis.call('HGETALL', key)) do
        reply[#reply + 1] = tonumber(value)
    end

    reply[#reply + 1] = SG_TALLY_END
    reply[#reply + 1] = 0
end

return reply
