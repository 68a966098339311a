-- Reads and changes the workspaces and keys of the admin API.
--
-- Needs   clock.lua
-- Keys    1  workspaces: a hash of JSON by id
--         2  their ids, in a sorted set, for listing
--         3  keys: a hash of "WORKSPACE JSON" by digest
--         4  their names, "WORKSPACE KEY_ID DIGEST", in a sorted set
--         5  changes: the latest, as "WORKSPACE VERSION", scored by the version
--         6  the workspace's latest rotations, as "OLD_DIGEST OLD_ID NEW_DIGEST",
--            scored by the version.  They outlast the keys, for running batches
--         7  when each key was added: a hash of seconds by digest
--         8  when each was last looked up, likewise; see lookup.lua
--         9  "count" of the keys that the workspace has made itself; it lasts a day
-- Args    1  the name of a function in "operations" below
--         2  a workspace's id
--         then that function's parameters
-- Reply   1  an outcome, as sg_registry_e in sg_script_values.h
--         2  the version of the change that was made, or 0
--         then what the operation's comment lists after "Reply"

local CHANGES_KEPT, ROTATIONS_KEPT, KEYS_AT_ONCE = 10000, 2000, 1000
local DAY = 86400000

local workspaces, ids, keys, names, changes, rotations, created, used, made = unpack(KEYS)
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
    call('HDEL', created, digest_of(name))
    call('HDEL', used, digest_of(name))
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

-- Looks among the next ids after the given one for those that contain "part",
-- which is in lower case.  Reply: the last id that it has looked at, or '' at
-- the end of all; then the id and JSON of each that it has found.
function operations.search_workspaces(part, limit)
    local span = part == '' and tonumber(limit) or SG_IDS_AT_ONCE
    local page = call('ZRANGEBYLEX', ids, '(' .. id, '+', 'LIMIT', 0, span)
    local reply = { SG_REGISTRY_DONE, 0, page[span] or '' }

    for _, found in ipairs(page) do
        if string.find(string.lower(found), part, 1, true) then
            reply[#reply + 1] = found
            reply[#reply + 1] = call('HGET', workspaces, found)

            if #reply == 3 + 2 * limit then
                reply[3] = found
                break
            end
        end
    end

    return reply
end

-- Takes ids.  Reply: the JSON of each, or '' if there is no such workspace.
function operations.get_workspaces()
    local reply = { SG_REGISTRY_DONE, 0 }

    for i = 3, #ARGV - 1 do
        reply[i] = call('HGET', workspaces, ARGV[i]) or ''
    end

    return reply
end

-- Reply: how many there are.
function operations.count_workspaces()
    return { SG_REGISTRY_DONE, 0, call('ZCARD', ids) }
end

-- Creates or replaces the workspace.  "expected" is the JSON that must be
-- stored now, '' if the workspace must not exist, or '*' for no condition.
-- Reply: the JSON that it had, if it existed.
function operations.put_workspace(text, expected)
    if expected ~= '*' and expected ~= (stored or '') then
        return { expected == '' and SG_REGISTRY_ID_TAKEN or SG_REGISTRY_CHANGED, 0 }
    end

    call('HSET', workspaces, id, text)
    call('ZADD', ids, 0, id)

    local reply = record_change(stored and SG_REGISTRY_DONE or SG_REGISTRY_CREATED)

    reply[#reply + 1] = stored or nil

    return reply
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
        call('DEL', rotations, made)
    end

    return record_change(#page < KEYS_AT_ONCE and SG_REGISTRY_DONE or SG_REGISTRY_MORE)
end

-- Lists the keys whose ids come after "after".  Reply: each one's digest, JSON,
-- and when it was added and last used, or 0.  The list ends early with the
-- first key that follows more than "max_bytes" of JSON.
function operations.list_keys(after, limit, max_bytes)
    local reply, bytes = { SG_REGISTRY_DONE, 0 }, 0

    for _, name in ipairs(names_between(' ' .. after .. '!', '!', limit)) do
        local text = text_of(name)

        reply[#reply + 1] = digest_of(name)
        reply[#reply + 1] = text
        reply[#reply + 1] = tonumber(call('HGET', created, digest_of(name)) or 0)
        reply[#reply + 1] = tonumber(call('HGET', used, digest_of(name)) or 0)

        if bytes > tonumber(max_bytes) then
            break
        end

        bytes = bytes + #text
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

-- Counts a key that a customer makes, or returns the outcome that refuses it.
-- The bound for a day also bounds the ceilings that a period leaves behind.
local function count_made(replaces)
    if not replaces and #names_between(' ', '!', SG_MAX_CUSTOMER_KEYS) == SG_MAX_CUSTOMER_KEYS then
        return SG_REGISTRY_TOO_MANY_KEYS
    end

    local count = call('HINCRBY', made, 'count', 1)

    if count == 1 then
        call('PEXPIRE', made, DAY)
    end

    return count > SG_MAX_KEYS_IN_A_DAY and SG_REGISTRY_TOO_MANY_TODAY
end

-- Adds a key; adding the very same key again is no error.  No change is
-- recorded, because nodes do not cache the absence of a key.  "by_customer" is
-- '1' or '0'.  "replaces" is true if another key is about to be removed.
local function add_key(by_customer, key, digest, text, replaces)
    local existing = call('HGET', keys, digest)

    if existing then
        return { existing == id .. ' ' .. text and SG_REGISTRY_DONE or SG_REGISTRY_DIGEST_TAKEN, 0 }
    end

    if name_of(key) then
        return { SG_REGISTRY_ID_TAKEN, 0 }
    end

    local refusal = by_customer == '1' and count_made(replaces)

    if refusal then
        return { refusal, 0 }
    end

    call('HSET', keys, digest, id .. ' ' .. text)
    call('HSET', created, digest, time[1])
    call('ZADD', names, 0, id .. ' ' .. key .. ' ' .. digest)

    return { SG_REGISTRY_CREATED, 0 }
end

function operations.add_key(by_customer, key, digest, text)
    return add_key(by_customer, key, digest, text, false)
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
function operations.rotate_key(by_customer, key, digest, text, old_key, expected, old_text_after)
    local name = name_of(old_key)

    if not name or text_of(name) ~= expected then
        return { SG_REGISTRY_CHANGED, 0 }
    end

    local added = add_key(by_customer, key, digest, text, old_text_after == '')

    if added[1] ~= SG_REGISTRY_CREATED then
        return added
    end

    if old_text_after == '' then
        remove_by_name(name)
    else
        call('HSET', keys, digest_of(name), id .. ' ' .. old_text_after)
    end

    local reply = record_change(SG_REGISTRY_CREATED)

    call('ZADD', rotations, reply[2], digest_of(name) .. ' ' .. old_key .. ' ' .. digest)
    call('ZREMRANGEBYRANK', rotations, 0, -ROTATIONS_KEPT - 1)

    return reply
end

-- The JSON of the key with that digest, if it is the workspace's.
local function own_text(digest)
    local owner, text = string.match(call('HGET', keys, digest) or '', '(%S+) (.*)')

    return owner == id and text
end

-- An import, or a rotation by a gate of 0.1.0, leaves only "replaced_by" in a
-- key that has had a grace period.  "rotated" has the digests of former keys by
-- their ids.
local function named_successor(digest, rotated)
    local text = own_text(digest)
    local key = text and cjson.decode(text).replaced_by
    local name = type(key) == 'string' and name_of(key)

    return name and digest_of(name) or rotated[key]
end

-- Follows the rotations of the key with that digest, which need not exist any
-- more.  Reply: the digest and JSON of the last key, which may be the same.
function operations.last_successor(digest)
    local successors, rotated, seen = {}, {}, {}

    for _, rotation in ipairs(call('ZRANGE', rotations, 0, -1)) do
        local old = string.sub(rotation, 1, SG_KEY_DIGEST_LEN)

        successors[old] = digest_of(rotation)
        rotated[string.sub(rotation, SG_KEY_DIGEST_LEN + 2, -SG_KEY_DIGEST_LEN - 2)] = old
    end

    -- Imported keys may name each other in a circle.
    for _ = 1, ROTATIONS_KEPT do
        local successor = successors[digest] or named_successor(digest, rotated)

        if not successor or seen[successor] then
            break
        end

        seen[digest], digest = true, successor
    end

    local text = own_text(digest)

    return text and { SG_REGISTRY_DONE, 0, digest, text } or { SG_REGISTRY_NO_KEY, 0 }
end

-- Those whose names end in "_workspaces" are not about one workspace.
if not stored and ARGV[1] ~= 'put_workspace' and not string.find(ARGV[1], '_workspaces$') then
    return { SG_REGISTRY_NO_WORKSPACE, 0 }
end

return operations[ARGV[1]](unpack(ARGV, 3))
