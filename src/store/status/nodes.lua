-- Stores a node's summary, and may read those of all nodes.
--
-- Needs   clock.lua
-- Keys    1  summaries  a hash of each node's summary, by its id
--         2  seen       the ids, scored by when that was written
-- Args    1  the node's id
--         2  its summary; see sg_node_summary.h
--         3  1 to read, or else 0
-- Reply   if it reads: the time, and then for each node when it was last seen,
--         and its summary

local MAX_NODES = 128

-- For how many ms a silent node is remembered.
local KEPT = 300000

local summaries, seen = KEYS[1], KEYS[2]
local id = ARGV[1]

local function forget(ids)
    for _, each in ipairs(ids) do
        call('HDEL', summaries, each)
        call('ZREM', seen, each)
    end
end

forget(call('ZRANGEBYSCORE', seen, '-inf', digits[now - KEPT]))

-- The node that has been silent for longest makes room.
if not call('ZSCORE', seen, id) then
    forget(call('ZRANGE', seen, 0, -MAX_NODES))
end

call('ZADD', seen, digits[now], id)
call('HSET', summaries, id, ARGV[2])
call('PEXPIRE', seen, KEPT)
call('PEXPIRE', summaries, KEPT)

if ARGV[3] == '0' then
    return {}
end

local reply, nodes = { now }, call('ZRANGE', seen, 0, -1, 'WITHSCORES')

for i = 1, #nodes, 2 do
    reply[i + 1] = tonumber(nodes[i + 1])
    reply[i + 2] = call('HGET', summaries, nodes[i]) or ''
end

return reply
