-- Reads the blocks that changed after a cursor.
--
-- Needs   clock.lua
-- Keys    blocks and their changes, as in admit_address.lua
-- Args    cursor; the most blocks to return
-- Reply   the new cursor; then the name and the time left of each block

local changed = call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[1], '+inf',
                     'WITHSCORES', 'LIMIT', 0, ARGV[2])
local reply = { tonumber(changed[#changed] or ARGV[1]) }

for i = 1, #changed, 2 do
    local expires = call('ZSCORE', KEYS[1], changed[i]) or 0

    reply[i + 1] = changed[i]
    reply[i + 2] = math.max(expires - now, 0)
end

return reply
