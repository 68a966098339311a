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
-- Reply   for each tally: each field and its count, and then SG_TALLY_END and 0

local SINCE = tostring(SG_TALLY_TIME_FIELD)

for field, count in string.gmatch(ARGV[1], '(%d+) (%d+)') do
    if field ~= SINCE then
        redis.call('HINCRBY', KEYS[1], field, count)
    elseif count + 0 < (tonumber(redis.call('HGET', KEYS[1], field)) or math.huge) then
        redis.call('HSET', KEYS[1], field, count)
    end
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

    reply[#reply + 1] = SG_TALLY_END
    reply[#reply + 1] = 0
end

return reply
