-- Reads and changes the workspaces and keys of the admin API.
--
-- Needs   clock.lua
-- Keys    1  workspaces: a hash of JSON by id
--         2  their ids, in a sorted set, for listing
--         3  keys: a hash of "WORKSPACE JSON" by digest
--         4  their names, "WORKSPACE KEY_ID DIGEST", in a sorted set
--         5  changes: the latest, as "WORKSPACE VERSION", scored by the version
-- Args    1  the name of a function in "operations" below
--         2  a workspace's id
--         then that function's parameters
-- Reply   1  an outcome, as sg_registry_e in sg_script_values.h
--         2  the version of the change that was made, or 0
--         then what the operation's comment lists after "Reply"

local CHANGES_KEPT, KEYS_AT_ONCE = 10000, 1000

local workspaces, ids, keys, names, changes = unpack(KEYS)
local id = ARGV[2]
local stored = call('HGET', workspaces, id)
local operations = {}

-- Adds the workspace to the feed that makes nodes drop their cached copies, and
-- returns the reply.  A version is the time in microseconds, but always higher
-- than the last.
local function record_change(outcome)
    local last = call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0
    local version = math.max(last + 1, time[1] * 1000000 + time[2])

    call('ZADD', changes, version, string.format('%s %.0f', id, version))
    call('ZREMRANGEBYRANK', changes, 0, -CHANGES_KEPT - 1)

    return { outcome, version }
end

-- The names of the workspace's keys in a range.  "!" sorts right after the
-- space and before every character of an id, so "X " to "X!" covers all that
-- begin with the word X.
local function names_between(from, to, limit)
    return call('ZRANGEBYLEX', names, '[' .. id .. from,
                '(' .. id .. to, 'LIMIT', 0, limit)
end

local function name_of(key)
    return names_between(' ' .. key .. ' ', ' ' .. key .. '!', 1)[1]
end

local function digest_of(name)
    return string.sub(name, -SG_KEY_DIGEST_LEN)
end

local function text_of(name)
    return string.sub(call('HGET', keys, digest_of(name)), #id + 2)
end

local function remove_by_name(name)
    call('HDEL', keys, digest_of(name))
    call('ZREM', names, name)
end

-- Lists the workspaces whose ids come after the given one.  Reply: each one's
-- id and JSON.
function operations.list_workspaces(limit)
    local reply = { SG_REGISTRY_DONE, 0 }

    for _, found in ipairs(call('ZRANGEBYLEX', ids, '(' .. id, '+',
                                'LIMIT', 0, limit)) do
        reply[#reply + 1] = found
        reply[#reply + 1] = call('HGET', workspaces, found)
    end

    return reply
end

-- Creates or replaces the workspace.  "expected" is the JSON that must be
-- stored now, '' if the workspace must not exist, or '*' for no condition.
function operations.put_workspace(text, expected)
    if expected ~= '*' and expected ~= (stored or '') then
        return { expected == '' and SG_REGISTRY_ID_TAKEN or SG_REGISTRY_CHANGED, 0 }
    end

    call('HSET', workspaces, id, text)
    call('ZADD', ids, 0, id)

    return record_change(stored and SG_REGISTRY_DONE or SG_REGISTRY_CREATED)
end

-- Reply: the workspace's JSON.
function operations.get_workspace()
    return { SG_REGISTRY_DONE, 0, stored }
end

-- Removes the workspace's keys, and the workspace too if "with_workspace" is
-- '1'.  The caller repeats this while the outcome is SG_REGISTRY_MORE.  The
-- workspace is removed last, so that a new one of the same id inherits no key.
function operations.remove_keys(with_workspace)
    local page = names_between(' ', '!', KEYS_AT_ONCE)

    for _, name in ipairs(page) do
        remove_by_name(name)
    end

    if #page < KEYS_AT_ONCE and with_workspace == '1' then
        call('HDEL', workspaces, id)
        call('ZREM', ids, id)
    end

    return record_change(#page < KEYS_AT_ONCE and SG_REGISTRY_DONE or SG_REGISTRY_MORE)
end

-- Lists the keys whose ids come after "after".  Reply: each one's digest and
-- JSON.
function operations.list_keys(after, limit)
    local reply = { SG_REGISTRY_DONE, 0 }

    for _, name in ipairs(names_between(' ' .. after .. '!', '!', limit)) do
        reply[#reply + 1] = digest_of(name)
        reply[#reply + 1] = text_of(name)
    end

    return reply
end

-- Reply: the key's digest and JSON.
function operations.get_key(key)
    local name = name_of(key)

    if not name then
        return { SG_REGISTRY_NO_KEY, 0 }
    end

    return { SG_REGISTRY_DONE, 0, digest_of(name), text_of(name) }
end

-- Adds a key; adding the very same key again is no error.  No change is
-- recorded, because nodes do not cache the absence of a key.
function operations.add_key(key, digest, text)
    local existing = call('HGET', keys, digest)

    if existing then
        return { existing == id .. ' ' .. text and SG_REGISTRY_DONE or SG_REGISTRY_DIGEST_TAKEN, 0 }
    end

    if name_of(key) then
        return { SG_REGISTRY_ID_TAKEN, 0 }
    end

    call('HSET', keys, digest, id .. ' ' .. text)
    call('ZADD', names, 0, id .. ' ' .. key .. ' ' .. digest)

    return { SG_REGISTRY_CREATED, 0 }
end

function operations.remove_key(key)
    local name = name_of(key)

    if not name then
        return { SG_REGISTRY_NO_KEY, 0 }
    end

    remove_by_name(name)

    return record_change(SG_REGISTRY_DONE)
end

-- Adds a key in place of "old_key", whose JSON must still be "expected".  The
-- old key's JSON becomes "old_text_after"; if that is '', the old key is
-- removed.
function operations.rotate_key(key, digest, text, old_key, expected, old_text_after)
    local name = name_of(old_key)

    if not name or text_of(name) ~= expected then
        return { SG_REGISTRY_CHANGED, 0 }
    end

    local added = operations.add_key(key, digest, text)

    if added[1] ~= SG_REGISTRY_CREATED then
        return added
    end

    if old_text_after == '' then
        remove_by_name(name)
    else
        call('HSET', keys, digest_of(name), id .. ' ' .. old_text_after)
    end

    return record_change(SG_REGISTRY_CREATED)
end

if not stored and ARGV[1] ~= 'list_workspaces' and ARGV[1] ~= 'put_workspace' then
    return { SG_REGISTRY_NO_WORKSPACE, 0 }
end

return operations[ARGV[1]](unpack(ARGV, 3))
