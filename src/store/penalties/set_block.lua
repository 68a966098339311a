-- Blocks are named "KIND ADDRESS", and are kept in two sorted sets:
--
--   blocks    scored by the block's end
--   changes   scored by the time of its last change, in microseconds
--
-- No two changes have the same score, so a score serves as a cursor for the
-- feed of blocks (sg_blocks.h).  A block that was lifted stays with an end of
-- -1, so that a node that was cut off still learns of it.
--
-- Needs   clock.lua, bounded.lua

local MAX_BLOCKS = 100000

-- After a block is lifted, both keys last for this many ms at least.
local LIFTED_TTL = 3600000

local function set_block(blocks, changes, block, expires)
    local last = call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0

    make_room(blocks, MAX_BLOCKS, changes, 'ZREM')

    call('ZADD', blocks, expires, block)
    call('ZADD', changes, math.max(last + 1, now * 1000), block)
    extend_expiry(blocks, expires > 0 and expires or now + LIFTED_TTL)
    extend_expiry(changes, expires > 0 and expires or now + LIFTED_TTL)
end
