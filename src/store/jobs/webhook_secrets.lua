-- The secrets that sign a workspace's webhooks.  A secret that is replaced goes
-- on signing beside the new one for a day, so that a receiver can change over
-- at any time within it.
--
-- Needs   clock.lua, schedule.lua
--
-- The hash "names" has the secret in force under "secret WORKSPACE".  Under
-- "replaced WORKSPACE" it has "SUCCESSOR SECRET UNTIL SECRET UNTIL ...", newest
-- first.  SUCCESSOR is the SHA-1 of the secret in force, and the rest counts
-- only while that matches.  A gate of 0.1.0 leaves the field behind when it
-- deletes a workspace, and a new one of that id must not inherit it.

local SECRET_OVERLAP = 24 * 3600 * 1000
local MAX_REPLACED_SECRETS = 4

-- Returns the secret in force, or false; and a list of those that sign beside
-- it, each as { secret, until }.
local function load_secrets(workspace)
    local stored = call('HMGET', names, 'secret ' .. workspace, 'replaced ' .. workspace)
    local successor, rest = string.match(stored[2] or '', '^(%x+) (.*)')
    local replaced = {}

    if stored[1] and successor == redis.sha1hex(stored[1]) then
        for secret, ends in string.gmatch(rest, '(%S+) (%d+)') do
            if tonumber(ends) > now then
                replaced[#replaced + 1] = { secret, tonumber(ends) }
            end
        end
    end

    return stored[1], replaced
end

local function replace_secret(workspace, secret)
    local current, replaced = load_secrets(workspace)

    call('HSET', names, 'secret ' .. workspace, secret)

    if not current or current == secret then
        return
    end

    local words = { redis.sha1hex(secret) }

    table.insert(replaced, 1, { current, now + SECRET_OVERLAP })

    for _, old in ipairs(replaced) do
        if old[1] ~= secret and #words <= MAX_REPLACED_SECRETS then
            words[#words + 1] = string.format('%s %d', old[1], old[2])
        end
    end

    call('HSET', names, 'replaced ' .. workspace, table.concat(words, ' '))
end
