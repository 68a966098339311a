-- Finds a key with its workspace, or a workspace alone.
--
-- Keys    workspaces, keys and changes, as in registry.lua
-- Args    a key's digest, or else ''; the workspace's id
-- Reply   the version; then the lines ID, WORKSPACE and KEY as one text, which
--         is empty if there is no such thing

local id, key = ARGV[2], ''

if ARGV[1] ~= '' then
    id, key = string.match(redis.call('HGET', KEYS[2], ARGV[1]) or '',
                           '(%S+) (.*)')
end

local workspace = id and redis.call('HGET', KEYS[1], id)

if not workspace then
    return { 0, '' }
end

return {
    tonumber(redis.call('ZRANGE', KEYS[3], -1, -1, 'WITHSCORES')[2] or 0),
    id .. '\n' .. workspace .. '\n' .. key,
}
