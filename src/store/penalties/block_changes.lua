-- Reads one page of the feed of blocks: those that changed after a cursor.
--
-- Needs   clock.lua
-- Keys    1  blocks; see set_block.lua
--         2  the changes of blocks
-- Args    1  the cursor, or 0 to read from the start
--         2  the maximum number of blocks to return
-- Reply   the new cursor; then each block's name and time left, which is 0 if it
--         has ended or was lifted

local changed = call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[1], '+inf',
                     'WITHSCORES', 'LIMIT', 0, ARGV[2])
local reply = { tonumber(changed[#changed] or ARGV[1]) }

for i = 1, #changed, 2 do
    local expires = call('ZSCORE', KEYS[1], changed[i]) or 0

    reply[i + 1] = changed[i]
    reply[i + 2] = math.max(expires - now, 0)
end

return reply
