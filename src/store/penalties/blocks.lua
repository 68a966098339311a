-- What an operator does with blocks.
--
-- Needs   clock.lua, bounded.lua, set_block.lua
-- Keys    those of set_block.lua
-- Args    "list", a cursor and about how many; or "set", the time that they are
--         to last, or 0 to lift them, and the names of blocks
-- Reply   to "list": the next cursor, then the name and the time left of each;
--         to "set": how many of them were in force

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

    impose(blocks, changes, ARGV[i], ARGV[2] == '0' and -1 or now + ARGV[2])
end

return { in_force }
