-- Reads the changes of accounts after a cursor.
--
-- Keys    the changes, as in registry.lua
-- Args    cursor; the most changes to return
-- Reply   the new cursor, then the workspace and the version of each change;
--         or 0 if the cursor's own change is gone, and others may be too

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
