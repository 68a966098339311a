-- Blocks, "KIND ADDRESS", in two sorted sets: scored by their end, and by the
-- microsecond of their last change.  One that was lifted stays with an end of
-- -1, so that a node that was cut off still hears of it.
--
-- Needs   clock.lua, bounded.lua

local function impose(blocks, changes, block, expires)
    local last = call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0

    make_room(blocks, 100000, changes, 'ZREM')

    call('ZADD', blocks, expires, block)
    call('ZADD', changes, math.max(last + 1, now * 1000), block)
    keep(blocks, expires > 0 and expires or now + 3600000)
    keep(changes, expires > 0 and expires or now + 3600000)
end
