-- The operations on tasks, for gates and, through them, runners.  schedule.lua
-- describes a task and its scheduling.
--
-- Needs   clock.lua, schedule.lua, job_names.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h
--         then what the operation's comment lists after "Reply"

-- Tasks of one kind in a workspace.  Beyond this, the oldest goes if it has finished.
local MAX_KEPT = 100000

-- Tasks that one call wakes or forgets, so that it cannot block Redis for long.
local MAX_PER_CALL = 100

-- For how many ms a task runs before it is asked to yield to those that wait.
local MIN_TIME_SLICE = 2000

local operations = {}

-- Reply: 1 if a runner is alive, else 0; the number of the workspace's running
-- jobs.
function operations.status(workspace)
    return {
        SG_TASKS_DONE,
        call('EXISTS', alive),
        count_prefixed(index, workspace .. ' ' .. SG_RUNNING_JOBS_GROUP),
    }
end

-- Adds a task, unless no runner is alive or its group has "limit" tasks
-- already.  The task becomes due after "start_timeout" ms.  If its status is
-- "new", it is given up then, unless "start" was called for it.
function operations.open(text, limit, start_timeout)
    local task = cjson.decode(text)
    local kind = task.workspace .. ' ' .. task.kind

    if call('EXISTS', alive) == 0 then
        return { SG_TASKS_NO_RUNNER }
    end

    if count_prefixed(index, task.workspace .. ' ' .. task.group) >= tonumber(limit) then
        return { SG_TASKS_TOO_MANY }
    end

    local oldest = count_prefixed(index, kind) >= MAX_KEPT and first_task(index, kind)

    if oldest and oldest.finished then
        expire(oldest)
    end

    add_task(task)
    schedule(task, tonumber(start_timeout))
    store_task(task)

    return { SG_TASKS_DONE }
end

-- Starts a new task after "delay" ms, and sets the fields of the JSON object
-- "fields" in it.  Further arguments are its deliveries; those whose status is
-- "new" wait until the task has finished.
function operations.start(id, fields, delay, ...)
    local task = load_task(id)

    if not task or task.status ~= 'new' or task.entry or task.kind == 'remove' then
        return { SG_TASKS_NO_TASK }
    end

    for name, value in pairs(cjson.decode(fields)) do
        task[name] = value
    end

    for _, text in ipairs({ ... }) do
        local delivery = cjson.decode(text)

        task.deliveries = task.deliveries or {}
        table.insert(task.deliveries, delivery.id)
        add_task(delivery)

        if delivery.status ~= 'new' then
            schedule(delivery, 0)
        end

        store_task(delivery)
    end

    if task.name then
        take_name(task, true)
    end

    task.status = 'running'
    schedule(task, tonumber(delay))
    store_task(task)

    return { SG_TASKS_DONE }
end

-- Gives up a task that was never started.  If it may hold slots, it is handed
-- to a runner, which makes sure that they are freed.
function operations.discard(id, may_hold_slots)
    local task = load_task(id)

    if not task or task.status ~= 'new' or task.entry or task.kind == 'remove' then
        return { SG_TASKS_DONE }
    end

    if may_hold_slots == '1' then
        unindex(task)
        task.keep = 0
        schedule(task, 0)
        store_task(task)
    else
        expire(task)
    end

    return { SG_TASKS_DONE }
end

-- Reply: the task.
function operations.get(id)
    local text = id and call('HGET', tasks, id)

    if not text then
        return { SG_TASKS_NO_TASK }
    end

    return { SG_TASKS_DONE, text }
end

-- Reply: two texts for each of the workspace's tasks of that name, the latest
-- first: the task, and its server or ''.
function operations.find(name, workspace)
    local reply = { SG_TASKS_DONE }

    for _, task in ipairs(find_named(name, workspace)) do
        reply[#reply + 1] = cjson.encode(task)
        reply[#reply + 1] = place_of(task).server or ''
    end

    return reply
end

-- Marks a task as cancelled, unless it has finished.  Reply: the task.
function operations.cancel(id)
    local task = load_task(id)

    if not task then
        return { SG_TASKS_NO_TASK }
    end

    if not task.finished then
        task.cancelled = true

        -- Only a runner can end it and remove its inputs.  So it becomes active
        -- at once, even if its queue is full.
        if not task.entry then
            unschedule(task)
            activate(task)
        end
    end

    return { SG_TASKS_DONE, store_task(task) }
end

-- Reply: the workspace's batches whose ids come before "before", newest first.
function operations.list(workspace, before, limit)
    local prefix, reply = workspace .. ' batch ', { SG_TASKS_DONE }

    for i, member in ipairs(call('ZREVRANGEBYLEX', index, '(' .. prefix .. before,
                                 '[' .. prefix, 'LIMIT', 0, limit)) do
        reply[i + 1] = call('HGET', tasks, string.sub(member, #prefix + 1))
    end

    return reply
end

-- Stores the workspace's webhook secret, if it has none or "replace" is '1'.
-- Reply: the secret that is now in force.
function operations.secret(workspace, secret, replace)
    call(replace == '1' and 'HSET' or 'HSETNX', names, 'secret ' .. workspace, secret)

    return { SG_TASKS_DONE, call('HGET', names, 'secret ' .. workspace) }
end

-- Cancels the tasks of a deleted workspace and detaches them from it, so that a
-- new workspace of the same id inherits nothing.  The caller repeats this while
-- the outcome is SG_TASKS_MORE.
function operations.forget(workspace)
    call('HDEL', names, 'secret ' .. workspace)

    for _ = 1, MAX_PER_CALL do
        local task = first_task(index, workspace)

        if not task then
            return { SG_TASKS_DONE }
        end

        call('ZREM', index, index_member(task, task.kind), index_member(task, task.group))
        task.workspace, task.cancelled = SG_DELETED_WORKSPACE, true

        -- The backend may still have a job that has a name.  The task keeps
        -- that name, so that a namesake on another server is contested.
        if not task.name then
            task.keep = 0
        end

        if not task.entry then
            finish(task, 'failed')
        end

        store_task(task)
    end

    return { SG_TASKS_MORE }
end

-- A task that is due expires if it has finished, or is a batch that was never
-- started.  Any other goes to the runners.
local function run_due(task)
    if task.finished or (task.status == 'new' and task.kind == 'batch') then
        return expire(task)
    end

    -- A gate of 0.1.0 has started this job, and has not looked for namesakes.
    if task.name and not task.named and not task.displaced then
        take_name(task, false)
    end

    schedule(task, 0)
    store_task(task)
end

-- Takes up to "limit" entries of the stream: first those whose runner has not
-- reported for "ttl" ms, and then those that no runner has had.
local function take_entries(limit, ttl)
    local entries = {}

    for _, abandoned in ipairs(call('XPENDING', stream, RUNNERS, 'IDLE', ttl, '-', '+', limit)) do
        entries[#entries + 1] = call('XCLAIM', stream, RUNNERS, RUNNERS, 0, abandoned[1])[1]
    end

    if #entries >= limit then
        return entries
    end

    local new = call('XREADGROUP', 'GROUP', RUNNERS, RUNNERS,
                     'COUNT', limit - #entries, 'STREAMS', stream, '>')

    for _, entry in ipairs(new and new[1][2] or {}) do
        entries[#entries + 1] = entry
    end

    return entries
end

-- Notes that a runner is alive, schedules the tasks that are due, and gives the
-- runner a task lease on up to "limit" tasks.  Reply: three texts for each,
-- namely the task, the batch that it delivers, and the workspace's webhook
-- secret.  The last two are '' unless it is a delivery.
function operations.claim(limit, ttl)
    local reply = { SG_TASKS_DONE }

    if not call('SET', alive, '', 'PX', ttl, 'GET') then
        redis.pcall('XGROUP', 'CREATE', stream, RUNNERS, 0, 'MKSTREAM')
    end

    for _, id in ipairs(call('ZRANGEBYSCORE', due, 0, now, 'LIMIT', 0, MAX_PER_CALL)) do
        run_due(load_task(id))
    end

    if limit == '0' then
        return reply
    end

    for _, entry in ipairs(take_entries(tonumber(limit), ttl)) do
        local task = load_task(entry[2][2])

        task.turn, task.since = task.turn + 1, now
        reply[#reply + 1] = store_task(task)

        local batch, secret

        if task.batch then
            batch = call('HGET', tasks, task.batch)
            secret = call('HGET', names, 'secret ' .. task.workspace)
        end

        reply[#reply + 1] = batch or ''
        reply[#reply + 1] = secret or ''
    end

    return reply
end

-- The maximum of slots that each active batch of the task's queue may use.  The
-- workspace's slots are shared equally, except that a batch with fewer inputs
-- left than its share leaves the rest to the others (max-min fairness).  Shares
-- are rounded up so that no slot is idle; admit.lua still enforces the limit.
local function slot_share(task, slots)
    local prefix, inputs_left = task.lane .. ' active', {}

    for i, member in ipairs(call('ZRANGEBYLEX', queues, '[' .. prefix .. ' ',
                                 '(' .. prefix .. '!', 'LIMIT', 0, task.width)) do
        inputs_left[i] = load_task(string.match(member, '%S+$')).wants or 1
    end

    table.sort(inputs_left)

    for i, left in ipairs(inputs_left) do
        local equal_share = math.ceil(slots / (#inputs_left - i + 1))

        if left >= equal_share or i == #inputs_left then
            return equal_share
        end

        slots = slots - left
    end

    return slots
end

-- Stores a task's state, if "task_lease" is still the number of its lease.
-- "outcome" says what happens next:
--
--   ''         the runner goes on, and its lease is renewed
--   a number   the lease ends, and the task runs again after so many ms
--   a status   the task finishes with that status
--
-- For a batch, "slots" is the workspace's concurrency.  Reply: a batch's share
-- of the slots, or 0; 1 if the task is cancelled; 1 if the runner should yield
-- it because other tasks of its queue are waiting.
function operations.report(id, task_lease, state, outcome, inputs_left, slots)
    local task = load_task(id)

    if not task or not task.entry or task.turn ~= tonumber(task_lease) then
        return { SG_TASKS_NO_TASK }
    end

    task.state, task.wants = state, tonumber(inputs_left)

    if outcome == '' then
        call('XCLAIM', stream, RUNNERS, RUNNERS, 0, task.entry, 'JUSTID')
    elseif tonumber(outcome) then
        schedule(task, tonumber(outcome))
    elseif task.kind == 'remove' then
        delete(task)
        return { SG_TASKS_DONE }
    else
        finish(task, outcome)
    end

    store_task(task)

    local share = task.kind == 'batch' and slot_share(task, tonumber(slots)) or 0
    local should_yield = outcome == '' and now > task.since + MIN_TIME_SLICE
        and count_prefixed(queues, task.lane .. ' waiting') > 0

    return { SG_TASKS_DONE, share, task.cancelled and 1 or 0, should_yield and 1 or 0 }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
