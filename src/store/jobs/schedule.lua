-- How tasks are stored and scheduled.  A task is in at most one of three
-- places:
--
--   active    in the stream, from which runners claim tasks
--   waiting   in its workspace queue, which has its maximum of active tasks
--   due       in a sorted set, until a time.  For a finished task that is the
--             time of its deletion, and for a new one the time to give up on it
--
-- Only a delivery that waits for its batch to end is in none of them.  Each
-- workspace has a queue for each kind of task, so that it cannot fill the
-- stream and hold up other workspaces.  When a task stops being active, the one
-- that has waited longest in its queue takes its place.
--
-- A runner holds a task lease on each task that it has claimed.  The lease is
-- the stream's pending entry, which every report or renewal renews, and a
-- number.  The number rises whenever the task is claimed or leaves the stream,
-- so the report of a runner that has lost the task is refused.
--
-- Needs   clock.lua, storage_sums.lua
-- Keys    1  tasks: a hash of JSON by id
--         2  the stream
--         3  due: task ids, scored by time
--         4  the workspace queues ("lanes"): a sorted set of "QUEUE active ID"
--            and "QUEUE waiting TIME ID"
--         5  the index: a sorted set of "WORKSPACE KIND ID" and, until the task
--            has finished, "WORKSPACE GROUP ID"
--         6  names: a hash with the id of a name's first task under "NAME", the
--            ids of any others under "also NAME", and webhook secrets under
--            "secret WORKSPACE"
--         7  alive: exists while any runner is alive
--         8  runners: the ids of those that renew, scored by when they expire
--         9 to 11  crowded, trouble and sweep, which work.lua describes
--         12 and 13  those of storage_sums.lua
--
-- All scores in 4 and 5 are 0, so their members are found by prefix.
--
-- The fields of a task:
--
--   id, workspace
--   kind         batch, watch, deliver or remove; see jobs/sg_task.h
--   group        the tasks with which it shares a limit on unfinished ones
--   lane         the name of its workspace queue
--   width        that queue's maximum of active tasks
--   status       new, running, ready or failed
--   created      a time
--   finished     a time
--   keep         for how long it is kept after it has finished
--   entry        its id in the stream, while it is active
--   place        its member of the workspace queue, while it is waiting
--   turn         the number of its task lease
--   since        when that lease began
--   cancelled    true once its runner is to stop it
--   deleted      true if a batch is only left to be ended; see deletion.lua
--   counted      what a batch has added to the sums of storage_sums.lua
--   reserved, written      the bytes that a new batch may write, and has written
--   wants        how many inputs a batch has left
--   name         by which it can be found, as a backend's job is
--   named        true once job_names.lua has compared it with its namesakes
--   contested    true if its name has been given out in another job store too
--   read_only    true if it is contested, and a route for either job does not
--                let the gate check the server before the request is sent
--   displaced    true once its name has gone to a later job
--   batch        of a delivery: the id of the batch that it delivers
--   deliveries   of a batch: the ids of its deliveries
--   spec, state, secret    JSON as text; only job_names.lua reads a spec

local tasks, stream, due, queues, index, names, alive, runners = unpack(KEYS)

-- The stream's group, which is also the consumer of most pending entries; and
-- the consumer of those whose runner is asked for a report.
local RUNNERS, ASKED = 'runners', 'asked'

-- The "remove" tasks of all workspaces share one queue.
local REMOVAL_QUEUE, MAX_ACTIVE_REMOVALS = '~', 4

local function load_task(id)
    local text = id and call('HGET', tasks, id)

    return text and cjson.decode(text)
end

local function store_task(task)
    local text = cjson.encode(task)

    call('HSET', tasks, task.id, text)

    return text
end

local function count_prefixed(set, prefix)
    return call('ZLEXCOUNT', set, '[' .. prefix .. ' ', '(' .. prefix .. '!')
end

-- Loads the task whose id ends the first member with that prefix, if there is
-- one.
local function first_task(set, prefix)
    local member = call('ZRANGEBYLEX', set, '[' .. prefix .. ' ',
                        '(' .. prefix .. '!', 'LIMIT', 0, 1)[1]

    return member and load_task(string.match(member, '%S+$'))
end

-- Runners of 0.1.0 do not renew, and so are not among these.
local function count_runners()
    call('ZREMRANGEBYSCORE', runners, '-inf', now)

    return call('ZCARD', runners)
end

-- Has the runner of an active task report it after its next renewal.  The mark
-- is the consumer of the pending entry, so it goes with the next report or
-- claim, and with the entry.  The task lease is not renewed.
local function ask_for_report(task)
    local pending = redis.pcall('XPENDING', stream, RUNNERS, task.entry, task.entry, 1)[1]

    if pending then
        call('XCLAIM', stream, RUNNERS, ASKED, 0, task.entry, 'IDLE', pending[3], 'JUSTID')
    end
end

local function activate(task)
    task.entry = call('XADD', stream, '*', 'task', task.id)
    call('ZADD', queues, 0, task.lane .. ' active ' .. task.id)
end

local function stop_waiting(task)
    if task.place then
        call('ZREM', queues, task.place)
        task.place = nil
    end
end

-- Takes the task out of whichever place it is in.  If it was active, its task
-- lease ends, and the next task of its queue is activated if there is room.
-- The caller must store or delete the task.
local function unschedule(task)
    call('ZREM', due, task.id)
    stop_waiting(task)

    if not task.entry then
        return
    end

    call('XACK', stream, RUNNERS, task.entry)
    call('XDEL', stream, task.entry)
    call('ZREM', queues, task.lane .. ' active ' .. task.id)
    task.entry, task.turn = nil, task.turn + 1

    local next_task = first_task(queues, task.lane .. ' waiting')

    if next_task and count_prefixed(queues, task.lane .. ' active') < next_task.width then
        stop_waiting(next_task)
        activate(next_task)
        store_task(next_task)
    end
end

-- Makes the task due after the delay.  With no delay it becomes active, or
-- waits at the end of its queue if that is full.  The caller must store the
-- task.
local function schedule(task, delay)
    unschedule(task)

    if delay > 0 then
        call('ZADD', due, now + delay, task.id)
    elseif count_prefixed(queues, task.lane .. ' active') < task.width then
        activate(task)
    else
        task.place = string.format('%s waiting %d.%06d %s', task.lane, time[1],
                                   time[2], task.id)
        call('ZADD', queues, 0, task.place)
    end
end

local function index_member(task, kind_or_group)
    return task.workspace .. ' ' .. kind_or_group .. ' ' .. task.id
end

-- Adds a task to the index.  A delivery may bring a webhook secret in
-- "signing", which becomes the workspace's if that has none yet.
local function add_task(task)
    if task.signing then
        call('HSETNX', names, 'secret ' .. task.workspace, task.signing)
    end

    task.created, task.turn, task.signing = now, 0, nil
    call('ZADD', index, 0, index_member(task, task.kind), 0, index_member(task, task.group))
end

-- Returns the ids of the tasks of that name, oldest first, without "except".
local function named_tasks(name, except)
    local ids, stored = {}, call('HMGET', names, name, 'also ' .. name)

    for id in string.gmatch((stored[1] or '') .. ' ' .. (stored[2] or ''), '%S+') do
        if id ~= except then
            ids[#ids + 1] = id
        end
    end

    return ids
end

local function store_named_tasks(name, ids)
    call('HDEL', names, name, 'also ' .. name)

    if ids[1] then
        call('HSET', names, name, ids[1])
    end

    if ids[2] then
        call('HSET', names, 'also ' .. name, table.concat(ids, ' ', 2))
    end
end

local function drop_name(task)
    store_named_tasks(task.name, named_tasks(task.name, task.id))
end

local function unindex(task)
    call('ZREM', index, index_member(task, task.kind), index_member(task, task.group))

    if task.name then
        drop_name(task)
    end
end

local function delete(task)
    unschedule(task)
    unindex(task)
    call('HDEL', tasks, task.id)
end

-- Deletes a task.  A batch has files in the spool, so it becomes a "remove"
-- task instead, which is deleted when a runner has removed them.
local function expire(task)
    if task.kind ~= 'batch' then
        return delete(task)
    end

    unschedule(task)
    unindex(task)
    count_as(task, 0, 0)
    task.kind, task.finished = 'remove', nil
    task.lane, task.width = REMOVAL_QUEUE, MAX_ACTIVE_REMOVALS
    schedule(task, 0)
    store_task(task)
end

-- Ends a task, schedules its deletion, and starts the deliveries that waited
-- for it.  The caller must store the task.
local function finish(task, status)
    task.status, task.finished, task.secret = status, now, nil
    call('ZREM', index, index_member(task, task.group))
    schedule(task, math.max(task.keep, 1))

    for _, id in ipairs(task.deliveries or {}) do
        local delivery = load_task(id)

        if delivery and delivery.status == 'new' then
            delivery.status = 'running'
            schedule(delivery, 0)
            store_task(delivery)
        end
    end
end
