-- Takes a node out of a workspace's line.
--
-- Needs   clock.lua, wait_list.lua
-- Keys    the line
-- Args    the node; the channel; the workspace
-- Reply   1

local ahead, behind = split(KEYS[1], ARGV[1])

if behind then
    stand(KEYS[1], ahead, nil, behind)
    redis.pcall('PUBLISH', ARGV[2], ARGV[3])
end

return 1
