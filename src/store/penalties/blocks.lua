-- Lists, sets and lifts blocks, for the admin API.
--
-- Needs   clock.lua, bounded.lua, set_block.lua
-- Keys    1  blocks; see set_block.lua
--         2  the changes of blocks
-- Args    the operation, and then its own arguments:
--
--           list CURSOR COUNT       as for ZSCAN, so COUNT is only a hint
--           set DURATION NAME...    a duration of 0 lifts the blocks
--
-- Reply   to "list": the next cursor; then each block's name and time left
--         to "set": how many of those blocks were in force before

local blocks, changes = KEYS[1], KEYS[2]

if ARGV[1] == 'list' then
    local cursor, found = unpack(call('ZSCAN', blocks, ARGV[2],
                                      'COUNT', ARGV[3]))
    local reply = { tonumber(cursor) }

    for i = 1, #found, 2 do
        if tonumber(found[i + 1]) > now then
            reply[#reply + 1] = found[i]
            reply[#reply + 1] = found[i + 1] - now
        end
    end

    return reply
end

local in_force = 0

for i = 3, #ARGV - 1 do
    if tonumber(call('ZSCORE', blocks, ARGV[i]) or 0) > now then
        in_force = in_force + 1
    end

    set_block(blocks, changes, ARGV[i], ARGV[2] == '0' and -1 or now + ARGV[2])
end

return { in_force }
