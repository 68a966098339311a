-- Adds to a workspace's usage tally of one minute, or reads the tallies of
-- several minutes.  A tally is a hash of counts, whose fields are the numbers
-- that core/limits/sg_tally.h gives them.
--
-- To add:
--
-- Keys    1  the minute's tally
-- Args    1  the counts, as "FIELD COUNT FIELD COUNT ..."
--         2  for how many ms the tally is kept
-- Reply   empty
--
-- To read:
--
-- Keys    the tallies
-- Args    1  ''
-- Reply   a field and its count, for each field of each tally

local SINCE = tostring(SG_TALLY_TIME_FIELD)

for field, count in string.gmatch(ARGV[1], '(%d+) (%d+)') do
    redis.call(field == SINCE and 'HSETNX' or 'HINCRBY', KEYS[1], field, count)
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
