-- Takes a node out of a workspace's wait list.  If it was there, the other
-- nodes are told, since slots may have been kept for it.
--
-- Needs   clock.lua, wait_list.lua
-- Keys    1  the wait list
-- Args    1  the node's id
--         2  the channel to publish on
--         3  the workspace's id, which is the message
-- Reply   1

local ahead, behind = read_wait_list(KEYS[1], ARGV[1])

if behind then
    write_wait_list(KEYS[1], ahead, '', behind)
    redis.pcall('PUBLISH', ARGV[2], ARGV[3])
end

return 1
