-- The operations on tasks for customers and operators.  schedule.lua describes
-- a task and its scheduling, and claim.lua and work.lua serve runners.
--
-- Needs   clock.lua, schedule.lua, job_names.lua, webhook_secrets.lua, storage_count.lua, event_tasks.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h
--         then what the operation's comment lists after "Reply"

-- Tasks of one kind in a workspace.  Beyond this, the oldest goes if it has finished.
local MAX_KEPT = 100000

-- Tasks that one call forgets, so that it cannot block Redis for long.
local MAX_PER_CALL = 100

local operations = {}

-- Adds a task, unless no runner is alive or its group has "limit" tasks
-- already.  The task becomes due after "start_timeout" ms.  If its status is
-- "new", it is given up then, unless "start" was called for it.
--
-- For a batch, "bytes" are reserved for its inputs.  If a batch or a delivery
-- does not fit, the reply is a refusal of storage_count.lua.  Only a batch has
-- "stored", which is for unmeasured_bytes().
function operations.open(text, limit, start_timeout, bytes, quota, free, stored)
    local task = cjson.decode(text)
    local kind = task.workspace .. ' ' .. task.kind
    local refusal = refuse_to_run(task, limit)

    if refusal then
        return refusal
    end

    task.reserved = tonumber(bytes)

    if task.kind == 'batch' then
        local sums = storage_of(task.workspace)

        refusal = refuse_upload(sums, 0, task.reserved, quota, free, unmeasured_bytes(sums, stored))
            or refuse_batch(task.workspace, sums, quota, free)
    elseif task.kind == 'deliver' then
        refusal = count_delivery(task, quota, free)
    end

    if refusal then
        return refusal
    end

    local oldest = count_prefixed(index, kind) >= MAX_KEPT and first_task(index, kind)

    if oldest and oldest.finished then
        expire(oldest)
    end

    add_task(task)
    schedule(task, tonumber(start_timeout))
    count_storage(task)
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

    task.status, task.reserved, task.written = 'running', nil, nil
    count_storage(task)
    schedule(task, tonumber(delay))
    store_task(task)

    return { SG_TASKS_DONE }
end

-- The arguments are the tasks of events that can wait in their outbox.  So none
-- is added while the operator has no room for one.  Reply: the two results of
-- add_events().
function operations.announce(...)
    for _, text in ipairs({ ... }) do
        local task = cjson.decode(text)

        if task.workspace == SG_OPERATOR_WORKSPACE and not has_room_for_event(task) then
            return { SG_TASKS_TOO_MANY }
        end
    end

    return { SG_TASKS_DONE, add_events(...) }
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

-- Reply: the task; 1 if no runner is alive, else 0.
function operations.get(id)
    local text = id and call('HGET', tasks, id)

    if not text then
        return { SG_TASKS_NO_TASK }
    end

    return { SG_TASKS_DONE, text, 1 - call('EXISTS', alive) }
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

-- Marks a task as cancelled, unless it has finished.  Reply: as of "get".
function operations.cancel(id)
    local task = load_task(id)

    if not task then
        return { SG_TASKS_NO_TASK }
    end

    if not task.finished then
        cancel_task(task)
    end

    return { SG_TASKS_DONE, store_task(task), 1 - call('EXISTS', alive) }
end

-- Reply: 1 if no runner is alive, else 0; then the workspace's batches whose ids
-- come before "before", newest first.
function operations.list(workspace, before, limit)
    local prefix, reply = workspace .. ' batch ', { SG_TASKS_DONE, 1 - call('EXISTS', alive) }

    for i, member in ipairs(call('ZREVRANGEBYLEX', index, '(' .. prefix .. before,
                                 '[' .. prefix, 'LIMIT', 0, limit)) do
        reply[i + 2] = call('HGET', tasks, string.sub(member, #prefix + 1))
    end

    return reply
end

-- Reply: the number of the workspace's running jobs; 1 if no runner is alive,
-- else 0; then at most that many of its unfinished batches, and of its
-- backend's jobs, each newest first.
function operations.running(workspace, batches, watches)
    local group = workspace .. ' ' .. SG_RUNNING_JOBS_GROUP
    local reply = { SG_TASKS_DONE, count_prefixed(index, group), 1 - call('EXISTS', alive) }

    local function add(id_prefix, limit)
        local first = group .. ' ' .. id_prefix

        for _, member in ipairs(call('ZREVRANGEBYLEX', index, '(' .. first .. '~', '[' .. first,
                                     'LIMIT', 0, limit)) do
            reply[#reply + 1] = call('HGET', tasks, last_word(member)) or nil
        end
    end

    add('s_', batches)
    add(SG_JOB_LEASE_PREFIX, watches)

    return reply
end

-- Stores the workspace's webhook secret, if it has none or "replace" is '1'.
-- Reply: the secret that is now in force.
function operations.secret(workspace, secret, replace)
    if replace == '1' then
        replace_secret(workspace, secret)
    else
        call('HSETNX', names, 'secret ' .. workspace, secret)
    end

    -- Even if it is empty, this field tells recovery.lua that there was a secret.
    call('HSETNX', names, 'replaced ' .. workspace, '')

    return { SG_TASKS_DONE, call('HGET', names, 'secret ' .. workspace) }
end

-- Reply: two items for each secret that signs the workspace's webhooks, the one
-- in force first: the secret, and the time at which it stops or else 0.
function operations.secrets(workspace)
    local current, replaced = load_secrets(workspace)

    if not current then
        return { SG_TASKS_DONE }
    end

    local reply = { SG_TASKS_DONE, current, 0 }

    for _, old in ipairs(replaced) do
        reply[#reply + 1] = old[1]
        reply[#reply + 1] = old[2]
    end

    return reply
end

local function detach(task)
    call('ZREM', index, index_member(task, task.kind), index_member(task, task.group))
    task.workspace, task.cancelled = SG_DELETED_WORKSPACE, true

    -- The backend may still have a job that has a name.  The task keeps that
    -- name, so that a namesake on another server is contested.
    if not task.name then
        task.keep = 0
    end

    if task.entry then
        ask_for_report(task)
    else
        finish(task, 'failed')
    end

    store_task(task)
end

-- Cancels the tasks of a deleted workspace and detaches them from it, so that a
-- new workspace of the same id inherits nothing.  The caller repeats this while
-- the outcome is SG_TASKS_MORE.
function operations.forget(workspace)
    call('HDEL', names, 'secret ' .. workspace, 'replaced ' .. workspace)
    drop_sums(workspace)

    for _ = 1, MAX_PER_CALL do
        local task, member = first_task(index, workspace)

        if not member then
            return { SG_TASKS_DONE }
        end

        if task and task.workspace == workspace then
            detach(task)
        end

        call('ZREM', index, member)
    end

    return { SG_TASKS_MORE }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
