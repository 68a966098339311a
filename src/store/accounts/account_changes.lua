-- Reads one page of the feed of account changes; see sg_cache.h.
--
-- Keys    1  changes; see registry.lua
-- Args    1  the cursor: the version of the last change that the node has seen
--         2  the maximum number of changes to return
-- Reply   the new cursor; then each change's workspace and version.  Or only 0,
--         if the cursor's own change is no longer there: later ones may be lost
--         too, so the node must drop its whole cache

local changed = redis.call('ZRANGEBYSCORE', KEYS[1], ARGV[1], '+inf',
                           'WITHSCORES', 'LIMIT', 0, ARGV[2] + 1)

if tonumber(changed[2] or 0) ~= tonumber(ARGV[1]) then
    return { 0 }
end

local reply = { tonumber(changed[#changed]) }

for i = 3, #changed, 2 do
    reply[i - 1] = string.match(changed[i], '%S+')
    reply[i] = tonumber(changed[i + 1])
end

return reply
