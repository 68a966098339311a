-- Finds a key with its workspace, or only a workspace.  A node that serves a key
-- looks it up once a minute, so this is also where its last use is noted.
--
-- Keys    1  workspaces; see registry.lua
--         2  keys
--         3  changes
--         4  when keys were last used
-- Args    1  the key's digest, or '' to find a workspace
--         2  the workspace's id, if there is no digest
-- Reply   1  the version of the latest change of any account
--         2  three lines: the workspace's id, its JSON, and the key's JSON if a
--            key was asked for
--         Or 0 and '', if there is no such key or workspace

local id, key = ARGV[2], ''

if ARGV[1] ~= '' then
    id, key = string.match(redis.call('HGET', KEYS[2], ARGV[1]) or '',
                           '(%S+) (.*)')
end

local workspace = id and redis.call('HGET', KEYS[1], id)

if not workspace then
    return { 0, '' }
end

-- A Redis that takes no writes must still find keys.
if ARGV[1] ~= '' then
    redis.pcall('HSET', KEYS[4], ARGV[1], redis.call('TIME')[1])
end

return {
    tonumber(redis.call('ZRANGE', KEYS[3], -1, -1, 'WITHSCORES')[2] or 0),
    id .. '\n' .. workspace .. '\n' .. key,
}
