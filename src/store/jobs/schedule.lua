-- Where tasks wait.  One that has not finished is in one of three places: in
-- the stream, where it is active; in its lane's line, when the lane has "width"
-- active ones already; or among those that are due later.  Lanes keep one
-- workspace's tasks from filling the stream.
--
-- Needs   clock.lua
-- Keys    tasks, a hash of JSON by id; the stream; ids, scored by when they
--         are due; lanes, as "LANE active ID" and "LANE waiting TIME ID"; the
--         index, as "WORKSPACE KIND ID", and "WORKSPACE GROUP ID" until it has
--         finished; a hash of names; one that exists while a runner is alive
--
-- A task has: id, kind, workspace, group, lane, width; status (new, running,
-- ready, failed); created, finished, and for how long to "keep" it; its stream
-- "entry" or its "place" in line; the number of its "turn", and "since" when;
-- cancelled; how many inputs it still "wants"; name;
-- the "batch" that it delivers, or its "deliveries"; and as text
-- its spec, state and secret.

local tasks, stream, due, lanes, index, names, alive = unpack(KEYS)
local RUNNERS = 'runners'

local function load(id)
    local text = id and call('HGET', tasks, id)

    return text and cjson.decode(text)
end

local function store(task)
    local text = cjson.encode(task)

    call('HSET', tasks, task.id, text)

    return text
end

local function count(set, prefix)
    return call('ZLEXCOUNT', set, '[' .. prefix .. ' ', '(' .. prefix .. '!')
end

-- The task that is named at the end of the first such member.
local function first(set, prefix)
    local member = call('ZRANGEBYLEX', set, '[' .. prefix .. ' ',
                        '(' .. prefix .. '!', 'LIMIT', 0, 1)[1]

    return member and load(string.match(member, '%S+$'))
end

local function activate(task)
    task.entry = call('XADD', stream, '*', 'task', task.id)
    call('ZADD', lanes, 0, task.lane .. ' active ' .. task.id)
end

local function leave_line(task)
    if task.place then
        call('ZREM', lanes, task.place)
        task.place = nil
    end
end

local function unschedule(task)
    call('ZREM', due, task.id)
    leave_line(task)

    if not task.entry then
        return
    end

    call('XACK', stream, RUNNERS, task.entry)
    call('XDEL', stream, task.entry)
    call('ZREM', lanes, task.lane .. ' active ' .. task.id)
    task.entry, task.turn = nil, task.turn + 1

    local heir = first(lanes, task.lane .. ' waiting')

    if heir and count(lanes, task.lane .. ' active') < heir.width then
        leave_line(heir)
        activate(heir)
        store(heir)
    end
end

local function schedule(task, delay)
    unschedule(task)

    if delay > 0 then
        call('ZADD', due, now + delay, task.id)
    elseif count(lanes, task.lane .. ' active') < task.width then
        activate(task)
    else
        task.place = string.format('%s waiting %d.%06d %s', task.lane, time[1],
                                   time[2], task.id)
        call('ZADD', lanes, 0, task.place)
    end
end

local function listing(task, heading)
    return task.workspace .. ' ' .. heading .. ' ' .. task.id
end

-- A delivery brings a webhook secret, for a workspace that has none yet.
local function add(task)
    if task.signing then
        call('HSETNX', names, 'secret ' .. task.workspace, task.signing)
    end

    task.created, task.turn, task.signing = now, 0, nil
    call('ZADD', index, 0, listing(task, task.kind), 0, listing(task, task.group))
end

local function unlist(task)
    call('ZREM', index, listing(task, task.kind), listing(task, task.group))

    if task.name and call('HGET', names, task.name) == task.id then
        call('HDEL', names, task.name)
    end
end

local function delete(task)
    unschedule(task)
    unlist(task)
    call('HDEL', tasks, task.id)
end

-- A batch has files, which a runner removes first.
local function expire(task)
    if task.kind ~= 'batch' then
        return delete(task)
    end

    unschedule(task)
    unlist(task)
    task.kind, task.lane, task.width, task.finished = 'remove', '~', 4, nil
    schedule(task, 0)
    store(task)
end

local function finish(task, status)
    task.status, task.finished, task.secret = status, now, nil
    call('ZREM', index, listing(task, task.group))
    schedule(task, math.max(task.keep, 1))

    for _, id in ipairs(task.deliveries or {}) do
        local delivery = load(id)

        if delivery and delivery.status == 'new' then
            delivery.status = 'running'
            schedule(delivery, 0)
            store(delivery)
        end
    end
end
