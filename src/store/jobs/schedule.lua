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
-- A plan may have slots for more batches than the width of its queue.  Those
-- become active only when a claim has found the stream empty, and only while
-- the runners have leases to spare.  So a quiet workspace is behind no more
-- than a width of each other queue, and finds a runner that has room.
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
--         4  the workspace queues ("lanes"): a sorted set of
--              QUEUE active ID
--              QUEUE waiting TIME ID      TIME is from when it is to run
--              QUEUE wants INPUTS ID      an active batch; see slot_share.lua
--              BATCH records|lines N ID   a delivery that sleeps until its batch
--                                         has N records, or records and errors
--              ~waits CODE ID             a batch that cannot go on, and why
--         5  the index: a sorted set of "WORKSPACE KIND ID" and, until the task
--            has finished, "WORKSPACE GROUP ID"
--         6  names: a hash with the id of a name's first task under "NAME", the
--            ids of any others under "also NAME", and webhook secrets under
--            "secret WORKSPACE"
--         7  alive: exists while any runner is alive
--         8  runners: the ids of those that renew, scored by when they expire
--         9  crowded: the queues whose waiting batches have slots in their
--            plan, scored by about how many they have active
--         10 trouble: why a claim has failed lately; see claim.lua
--         11 sweep: a hash of how far repair.lua has come, and of when it
--            and claim.lua have last searched
--         12 and 13  those of storage_sums.lua
--
-- All scores in 4 and 5 are 0, so their members are found by prefix.
--
-- The fields of a task:
--
--   id, workspace
--   kind         batch, watch, deliver, event or remove; see jobs/sg_task.h
--   group        the tasks with which it shares a limit on unfinished ones
--   lane         the name of its workspace queue
--   width        how many tasks of that queue become active unconditionally
--   slots        of a batch: its plan's, which is the most that may be active
--   status       new, running, ready or failed
--   created      a time
--   finished     a time
--   keep         for how long it is kept after it has finished
--   entry        its id in the stream, while it is active
--   place        its member of the workspace queue, while it is waiting
--   demand, wakes, waits    its members of the last three forms in key 4
--   turn         the number of its task lease
--   since        when that lease began
--   cancelled    true once its runner is to stop it
--   deleted      true if a batch is only left to be ended; see deletion.lua
--   counted      what a batch has added to the sums of storage_sums.lua
--   delivered    how many deliveries of a batch were asked for after its trigger
--   reserved, written      the bytes that a new batch may write, and has written
--   wants        how many inputs a batch has left, or its targets take at once
--   name         by which it can be found, as a backend's job is
--   named        true once job_names.lua has compared it with its namesakes
--   contested    true if its name has been given out in another job store too
--   read_only    true if it is contested, and a route for either job does not
--                let the gate check the server before the request is sent
--   displaced    true once its name has gone to a later job
--   batch        of a delivery: the id of the batch that it delivers
--   deliveries   of a batch: the ids of its deliveries
--   spec, state, secret    JSON as text; only job_names.lua reads a spec

local tasks, stream, due, queues, index, names, alive = unpack(KEYS)
local runners, crowded, trouble, sweep = unpack(KEYS, 8)

-- The stream's group, which is also the consumer of most pending entries; and
-- the consumer of those whose runner is asked for a report.
local RUNNERS, ASKED = 'runners', 'asked'

-- The "remove" tasks of all workspaces share one queue.
local REMOVAL_QUEUE, MAX_ACTIVE_REMOVALS = '~', 4

-- A runner holds 16,384 tasks.  Queues grow beyond their width only up to so
-- many for each runner, which leaves the rest for all other queues.
local SHARED_LEASES = 12288

-- In ms: how long a task runs, and another waits, before the first must yield;
-- and how long a batch that cannot go on lets others go first.
local MIN_TIME_SLICE, MIN_WAIT, BLOCKED_DELAY = 2000, 1000, 30000

-- Deliveries that one call wakes.  The others wake when their time has come.
local MAX_WOKEN = 100

-- To renew a lease, Redis searches the entry's node of the stream, which has
-- 4 KiB or 100 entries.  With this a node has 14, which halves the cost.
local PADDING = string.rep(' ', 240)

local WAITS = '~waits'

-- The fields of a task that hold one of its members of the workspace queues.
local MEMBER_FIELDS = { 'place', 'demand', 'wakes', 'waits' }

local REQUIRED_FIELDS = {
    workspace = 'string', kind = 'string', group = 'string', lane = 'string',
    status = 'string', width = 'number', keep = 'number', turn = 'number',
}

-- Returns an empty table for anything but the text of a JSON object.
local function decode_object(text)
    local decoded, value = pcall(cjson.decode, text)

    return decoded and type(value) == 'table' and value or {}
end

local function decode_task(id, text)
    local task = decode_object(text)

    for field, wanted in pairs(REQUIRED_FIELDS) do
        if type(task[field]) ~= wanted then
            return nil
        end
    end

    return task.id == id and task or nil
end

-- A task that cannot be read counts as missing.
local function load_task(id)
    local text = id and call('HGET', tasks, id)

    return text and decode_task(id, text)
end

-- Loads the task only if a runner has the task lease of that number on it.
local function load_leased_task(id, number)
    local task = load_task(id)

    return task and task.entry and task.turn == tonumber(number) and task
end

local function store_task(task)
    local text = cjson.encode(task)

    call('HSET', tasks, task.id, text)

    return text
end

local function count_prefixed(set, prefix)
    return call('ZLEXCOUNT', set, '[' .. prefix .. ' ', '(' .. prefix .. '!')
end

local function first_member(set, prefix)
    return call('ZRANGEBYLEX', set, '[' .. prefix .. ' ', '(' .. prefix .. '!', 'LIMIT', 0, 1)[1]
end

-- The last members with that prefix, the last first. Of ids, that is the newest.
local function last_members(set, prefix, limit)
    return call('ZREVRANGEBYLEX', set, '(' .. prefix .. '!', '[' .. prefix .. ' ', 'LIMIT', 0, limit)
end

local function last_word(member)
    return string.match(member, ' (%S*)$')
end

-- Loads the task whose id ends the first member with that prefix, if there is
-- one.  Returns that member too.
local function first_task(set, prefix)
    local member = first_member(set, prefix)

    return member and load_task(last_word(member)), member
end

-- A count as text that sorts like the number.
local function sortable(count)
    return string.format('%012d', math.max(0, math.min(count, 999999999999)))
end

local function entry_time(entry)
    return tonumber(string.match(entry, '^%d+'))
end

local function active_member(task)
    return task.lane .. ' active ' .. task.id
end

-- Replaces the member that one of MEMBER_FIELDS holds by one with that prefix,
-- or by none.
local function set_member(task, field, prefix)
    local member = prefix and prefix .. ' ' .. task.id or nil

    if member == task[field] then
        return
    end

    if task[field] then
        call('ZREM', queues, task[field])
    end

    if member then
        call('ZADD', queues, 0, member)
    end

    task[field] = member
end

-- A batch that has never been reported counts as one input.
local function note_demand(task)
    if task.kind == 'batch' then
        set_member(task, 'demand', task.lane .. ' wants ' .. sortable(task.wants or 1))
    end
end

-- Runners of 0.1.0 do not renew, and so are not among these.
local function count_runners()
    return #call('ZRANGEBYSCORE', runners, now, '+inf')
end

-- How many more batches may become active beyond the width of their queues.
local function spare_leases()
    return count_runners() * SHARED_LEASES - call('XPENDING', stream, RUNNERS)[1]
end

-- For how many ms the first task of the queue has waited, if there is one.
local function longest_wait(lane)
    local since = string.match(first_member(queues, lane .. ' waiting') or '', ' (%d+%.%d+) %S+$')

    return since and now - since * 1000
end

-- Whether an active task should make room for another of its queue, or for one
-- of a queue that has fewer active.  There is no need while a claim can activate
-- that one as well.
local function should_yield(task)
    if now <= (task.since or now) + MIN_TIME_SLICE then
        return false
    end

    local own_waits = (longest_wait(task.lane) or 0) >= MIN_WAIT
    local fewest = tonumber(call('ZRANGE', crowded, 0, 0, 'WITHSCORES')[2])

    if not fewest then
        return own_waits
    end

    if spare_leases() > 0 then
        return own_waits and not call('ZSCORE', crowded, task.lane)
    end

    return own_waits
        or count_prefixed(queues, task.lane .. ' active') > math.max(fewest + 1, task.width)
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
    task.entry = call('XADD', stream, '*', 'task', task.id, 'padding', PADDING)
    call('ZADD', queues, 0, active_member(task))
    note_demand(task)
end

-- Offers the batch's queue to claims, if a batch waits there for which the plan
-- has a slot.  The first that waits takes over "slots", since its own may be out
-- of date, or missing if a gate of 0.1.0 has stored it.
local function note_crowding(task)
    local lane = task.lane
    local active = task.slots and count_prefixed(queues, lane .. ' active')

    if not active or active >= task.slots then
        return
    end

    if call('ZSCORE', crowded, lane) then
        call('ZADD', crowded, active, lane)
        return
    end

    local first, member = first_task(queues, lane .. ' waiting')

    if first and first.id ~= task.id and first.slots ~= task.slots then
        first.slots = task.slots
        store_task(first)
    end

    if member then
        call('ZADD', crowded, active, lane)
    end
end

-- Activates the first waiting task of the queue if that is under its width, or
-- with "beyond_width" under its slots.  A first member that no task has is
-- dropped.  If there are more of those, the sweep drops them.
local function activate_next(lane, beyond_width)
    local task, member = first_task(queues, lane .. ' waiting')

    if member and not (task and task.place == member) then
        call('ZREM', queues, member)
        task, member = first_task(queues, lane .. ' waiting')
    end

    if not task or task.place ~= member then
        return
    end

    local active = count_prefixed(queues, lane .. ' active')

    if active < task.width or (beyond_width and active < (task.slots or 0)) then
        activate(task)
        set_member(task, 'place', nil)
        store_task(task)
    end

    note_crowding(task)
end

-- Takes the task out of whichever place it is in.  If it was active, its task
-- lease ends, and the next task of its queue is activated if there is room.
-- The caller must store or delete the task.
local function unschedule(task)
    call('ZREM', due, task.id)
    set_member(task, 'place', nil)
    set_member(task, 'demand', nil)
    set_member(task, 'wakes', nil)

    if not task.entry then
        return
    end

    call('XDEL', stream, task.entry)
    call('XACK', stream, RUNNERS, task.entry)
    call('ZREM', queues, active_member(task))
    task.entry, task.turn = nil, task.turn + 1
    activate_next(task.lane)
    note_crowding(task)
end

-- Only a runner can end a task and remove its inputs.  So a cancelled one becomes
-- active at once, even if its queue is full.
local function cancel_task(task)
    task.cancelled = true

    if task.entry then
        ask_for_report(task)
    else
        unschedule(task)
        activate(task)
    end
end

-- Makes the task due after the delay.  With no delay it becomes active, or
-- waits at the end of its queue if that is full.  A batch that cannot go on is
-- queued as if it came later, or such batches would keep yielding to each
-- other.  The caller must store the task.
local function schedule(task, delay)
    unschedule(task)

    if delay > 0 then
        call('ZADD', due, now + delay, task.id)
        return
    end

    if count_prefixed(queues, task.lane .. ' active') < task.width then
        activate(task)
        return
    end

    local seconds = time[1] + (task.waits and BLOCKED_DELAY / 1000 or 0)

    set_member(task, 'place', string.format('%s waiting %d.%06d', task.lane, seconds, time[2]))
    note_crowding(task)
end

-- Wakes the deliveries that sleep until the batch has no more than so many
-- records, or records and errors.
local function wake_deliveries(batch, records, errors)
    for unit, count in pairs({ records = records, lines = records + errors }) do
        local prefix = batch.id .. ' ' .. unit .. ' '

        for _, member in ipairs(call('ZRANGEBYLEX', queues, '[' .. prefix,
                                     '(' .. prefix .. sortable(count) .. '!',
                                     'LIMIT', 0, MAX_WOKEN)) do
            local delivery = load_task(last_word(member))

            call('ZREM', queues, member)

            -- A gate of 0.1.0 may have woken it, and left the member behind.
            if delivery and delivery.wakes == member
                and not (delivery.entry or delivery.place or delivery.finished)
            then
                schedule(delivery, 0)
                store_task(delivery)
            end
        end
    end
end

-- For a task that will not run again.
local function stop_waiting(task)
    set_member(task, 'waits', nil)

    if task.kind == 'batch' then
        wake_deliveries(task, math.huge, 0)
    end
end

local function index_member(task, kind_or_group)
    return task.workspace .. ' ' .. kind_or_group .. ' ' .. task.id
end

-- Returns the reply that refuses to let the task run, or nil: no runner is alive,
-- or its group has "limit" unfinished tasks already.
local function refuse_to_run(task, limit)
    if call('EXISTS', alive) == 0 then
        return { SG_TASKS_NO_RUNNER }
    end

    if count_prefixed(index, task.workspace .. ' ' .. task.group) >= tonumber(limit) then
        return { SG_TASKS_TOO_MANY }
    end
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
-- task instead, which is deleted when a runner has removed them.  A runner gets
-- that task at once, or after "delay" ms.
local function expire(task, delay)
    if task.kind ~= 'batch' then
        return delete(task)
    end

    unschedule(task)
    unindex(task)
    stop_waiting(task)
    count_as(task, 0, 0)
    task.kind, task.finished = 'remove', nil
    task.lane, task.width = REMOVAL_QUEUE, MAX_ACTIVE_REMOVALS
    schedule(task, delay or 0)
    store_task(task)
end

-- Ends a task, schedules its deletion, and starts the deliveries that waited
-- for it.  The caller must store the task.
local function finish(task, status)
    task.status, task.finished, task.secret = status, now, nil
    call('ZREM', index, index_member(task, task.group))
    schedule(task, math.max(task.keep, 1))
    stop_waiting(task)

    for _, id in ipairs(task.deliveries or {}) do
        local delivery = load_task(id)

        if delivery and delivery.status == 'new' then
            delivery.status = 'running'
            schedule(delivery, 0)
            store_task(delivery)
        end
    end
end
