-- The workspaces and keys of the admin API.
--
-- Needs   clock.lua
-- Keys    workspaces, a hash of JSON by id; their ids, in order;
--         keys, a hash of "WORKSPACE JSON" by digest; their names, in order, as
--         "WORKSPACE ID DIGEST"; the last changes, "WORKSPACE VERSION", scored
--         by the version
-- Args    one of the operations below; a workspace's id; the operation's own
-- Reply   an outcome, as sg_registry_e; the version of the change, or 0; then
--         what the operation says

local CHANGES_KEPT, KEYS_AT_ONCE = 10000, 1000

local workspaces, ids, keys, names, changes = unpack(KEYS)
local id = ARGV[2]
local stored = call('HGET', workspaces, id)
local operations = {}

local function announce(outcome)
    local last = call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0
    local version = math.max(last + 1, time[1] * 1000000 + time[2])

    call('ZADD', changes, version, string.format('%s %.0f', id, version))
    call('ZREMRANGEBYRANK', changes, 0, -CHANGES_KEPT - 1)

    return { outcome, version }
end

-- "!" sorts right after the space, and before all that an id may have.
local function names_between(from, to, most)
    return call('ZRANGEBYLEX', names, '[' .. id .. from,
                '(' .. id .. to, 'LIMIT', 0, most)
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

local function remove(name)
    call('HDEL', keys, digest_of(name))
    call('ZREM', names, name)
end

-- Says the id and the text of those after this one.
function operations.list_workspaces(most)
    local reply = { SG_REGISTRY_DONE, 0 }

    for _, found in ipairs(call('ZRANGEBYLEX', ids, '(' .. id, '+',
                                'LIMIT', 0, most)) do
        reply[#reply + 1] = found
        reply[#reply + 1] = call('HGET', workspaces, found)
    end

    return reply
end

-- "expected" is the text that is there, '' for none, or '*' for either.
function operations.put_workspace(text, expected)
    if expected ~= '*' and expected ~= (stored or '') then
        return { expected == '' and SG_REGISTRY_ID_TAKEN or SG_REGISTRY_CHANGED, 0 }
    end

    call('HSET', workspaces, id, text)
    call('ZADD', ids, 0, id)

    return announce(stored and SG_REGISTRY_DONE or SG_REGISTRY_CREATED)
end

function operations.get_workspace()
    return { SG_REGISTRY_DONE, 0, stored }
end

-- The workspace goes last, so that one of the same id inherits no key.
function operations.remove_keys(and_workspace)
    local some = names_between(' ', '!', KEYS_AT_ONCE)

    for _, name in ipairs(some) do
        remove(name)
    end

    if #some < KEYS_AT_ONCE and and_workspace == '1' then
        call('HDEL', workspaces, id)
        call('ZREM', ids, id)
    end

    return announce(#some < KEYS_AT_ONCE and SG_REGISTRY_DONE or SG_REGISTRY_MORE)
end

-- Says the digest and the text of each.
function operations.list_keys(after, most)
    local reply = { SG_REGISTRY_DONE, 0 }

    for _, name in ipairs(names_between(' ' .. after .. '!', '!', most)) do
        reply[#reply + 1] = digest_of(name)
        reply[#reply + 1] = text_of(name)
    end

    return reply
end

function operations.get_key(key)
    local name = name_of(key)

    return name and { SG_REGISTRY_DONE, 0, digest_of(name), text_of(name) } or { SG_REGISTRY_NO_KEY, 0 }
end

-- No node has a copy of a key that does not exist, so none is told.
function operations.add_key(key, digest, text)
    local twin = call('HGET', keys, digest)

    if twin then
        return { twin == id .. ' ' .. text and SG_REGISTRY_DONE or SG_REGISTRY_DIGEST_TAKEN, 0 }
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

    remove(name)

    return announce(SG_REGISTRY_DONE)
end

-- Adds a key.  The old one, if its text is as expected, gets that of "becomes"
-- or else is removed.
function operations.rotate_key(key, digest, text, old, expected, becomes)
    local name = name_of(old)

    if not name or text_of(name) ~= expected then
        return { SG_REGISTRY_CHANGED, 0 }
    end

    local added = operations.add_key(key, digest, text)

    if added[1] ~= SG_REGISTRY_CREATED then
        return added
    end

    if becomes == '' then
        remove(name)
    else
        call('HSET', keys, digest_of(name), id .. ' ' .. becomes)
    end

    return announce(SG_REGISTRY_CREATED)
end

if not stored and ARGV[1] ~= 'list_workspaces' and ARGV[1] ~= 'put_workspace' then
    return { SG_REGISTRY_NO_WORKSPACE, 0 }
end

return operations[ARGV[1]](unpack(ARGV, 3))
