-- Adds to the details of a workspace's usage, or reads them.  Each key is a
-- hash of signed counts; sg_details.h says what they are.
--
-- To add:
--
-- Keys    for each count, its hash; and then "batch"
-- Args    1  the position, from 1, of the count that is the current gauge of
--            the slots of inputs, or 0.  It is copied to "batch" for admit.lua.
--         then for each count: its field, its amount and the ms to keep its hash
-- Reply   empty
--
-- A site's field is "CAUSE HOST".  The field "CAUSE " counts the hosts of that
-- cause, of which a hash takes SG_SITES_PER_MINUTE.
--
-- To read:
--
-- Keys    1  leases
--         and then the hashes
-- Args    1  ''
-- Reply   the slots that the jobs of backends hold; then for each count the
--         position of its hash, from 0, its field and its amount

local call = redis.call

local function has_room(key, field)
    local cause = string.match(field, '^%d+ ')

    return not cause or call('HEXISTS', key, field) == 1
        or call('HINCRBY', key, cause, 1) <= SG_SITES_PER_MINUTE
end

if ARGV[1] ~= '' then
    local kept = {}

    for i = 1, #KEYS - 1 do
        local key, field, amount, ttl = KEYS[i], unpack(ARGV, 3 * i - 1, 3 * i + 1)
        local sum = has_room(key, field) and call('HINCRBY', key, field, amount)

        if i == tonumber(ARGV[1]) then
            call('SET', KEYS[#KEYS], math.max(sum, 0), 'XX', 'KEEPTTL')
        end

        kept[key] = kept[key] or call('PEXPIRE', key, ttl)
    end

    return {}
end

-- The leases of scrapes expire sooner, and need not be read.
local long_lived = call('TIME')[1] * 1000 + SG_JOB_LEASE_MIN_TTL
local reply = { 0 }

for _, lease in ipairs(call('ZRANGEBYSCORE', KEYS[1], long_lived, '+inf')) do
    if string.find(lease, SG_JOB_LEASE_PREFIX, 1, true) == 1 then
        reply[1] = reply[1] + 1
    end
end

for i = 2, #KEYS do
    local hash = call('HGETALL', KEYS[i])

    for at = 1, #hash, 2 do
        local n = #reply

        reply[n + 1], reply[n + 2], reply[n + 3] = i - 2, hash[at], tonumber(hash[at + 1])
    end
end

return reply
