-- Restores tasks from what the spool has saved, resumes batches, and keeps the
-- record of scans.
--
-- Needs   clock.lua, schedule.lua, scans.lua, storage_count.lua, deletion.lua
-- Keys    those of schedule.lua and scans.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h
--         then what the operation's comment lists after "Reply"

-- The ms between scans, and between those that look at all directories.
local SCAN_PERIOD, FULL_SCAN_PERIOD = 300000, 86400000

-- A replaced primary takes writes until every gate has heard of the failover.
-- So scans are repeated at the first interval for the second time.
local RESCAN_PERIOD, RESCAN_TIME = 3000, 12000

-- The ms after a loss by which a scan has restored what it will.
local MAX_RECOVERY_TIME = 600000

-- So many of a workspace's latest batches are searched for a receipt.
local MAX_RIVALS = 32

local BROKEN = '"stopped":{"code":"PROGRESS_LOST","message":"The job\'s progress was lost."}'

local operations = {}

local function run_of(batch)
    return tonumber(decode_object(batch.spec).run) or 0
end

local function is_live_batch(task)
    return task and task.kind == 'batch' and not task.deleted
        and task.workspace ~= SG_DELETED_WORKSPACE
end

-- Stores a task in place of "old", if there is one, with the times that it has.
local function put(task, old)
    local created, turn = task.created, task.turn or 0

    if old then
        unschedule(old)
        unindex(old)
        set_member(old, 'waits', nil)
        count_as(old, 0, 0)
        turn = math.max(turn, old.turn + 1)
    end

    for _, field in ipairs(MEMBER_FIELDS) do
        task[field] = nil
    end

    task.entry, task.since = nil, nil
    add_task(task)
    task.created, task.turn, task.counted = created, turn, nil
    count_storage(task)

    if task.finished then
        task.secret = nil
        call('ZREM', index, index_member(task, task.group))
        schedule(task, math.max(task.finished + task.keep - now, 1))
        stop_waiting(task)
    elseif task.cancelled then
        activate(task)
    elseif task.status ~= 'new' then
        schedule(task, 0)
    end

    store_task(task)
end

-- Has a runner remove the files of a batch that Redis lacks.
local function remove_files(saved)
    expire({
        id = saved.id, kind = 'batch', spec = saved.spec, status = 'failed',
        workspace = SG_DELETED_WORKSPACE, group = SG_RUNNING_JOBS_GROUP,
        created = now, turn = 0, keep = 0,
    })
end

-- The state is changed as text, since cjson cannot tell [] from {}.
local function mark_broken(task)
    local rest = string.sub(task.state or '{}', 2)

    task.state = '{' .. BROKEN .. (rest == '}' and '' or ',') .. rest
end

-- Returns whether it has changed anything.  If Redis has only an earlier state
-- of the same run, the next runner goes on from the checkpoint by itself.
local function restore_batch(saved)
    local task, absent, broken = load_task(saved.id), saved.absent, saved.broken

    saved.absent, saved.broken = nil, nil

    -- A batch that Redis still had when its files were read was removed since.
    if (task and not is_live_batch(task)) or not (task or absent) then
        return false
    end

    if saved.deleted and task then
        delete_batch(task)
    elseif saved.deleted then
        remove_files(saved)
    elseif not task or task.status == 'new' or run_of(saved) > run_of(task) then
        if broken then
            mark_broken(saved)
        end

        put(saved, task)
    elseif task.finished or run_of(saved) < run_of(task) then
        return false
    elseif broken then
        mark_broken(task)
        finish(task, 'failed')
        store_task(task)
    elseif saved.cancelled and not task.cancelled then
        cancel_task(task)
        store_task(task)
    else
        return false
    end

    return true
end

-- Has the batch start the delivery when it ends.
local function attach(batch, delivery)
    batch.deliveries = batch.deliveries or {}

    for _, id in ipairs(batch.deliveries) do
        if id == delivery.id then
            return
        end
    end

    table.insert(batch.deliveries, delivery.id)
end

local function restore_delivery(saved)
    local task, batch = load_task(saved.id), load_task(saved.batch)

    if not is_live_batch(batch) or batch.status == 'new' then
        return false
    end

    if task and not (task.status == 'new' and batch.finished) then
        return false
    end

    -- A runner of 0.1.0 does not save that a delivery has ended.
    local ended = saved.finished or batch.finished and math.max(batch.finished, saved.created)

    if not task and ended and ended + saved.keep <= now then
        return false
    end

    if saved.status == 'new' and batch.finished then
        saved.status = 'running'
    elseif saved.status == 'new' then
        attach(batch, saved)
        store_task(batch)
    end

    put(saved, task)

    return true
end

-- The arguments are tasks as jobs/sg_saved.h gives them, each batch before its
-- deliveries.  Reply: how many have changed anything.
function operations.restore(...)
    local restored = 0

    for _, text in ipairs({ ... }) do
        local saved = cjson.decode(text)
        local restore = saved.kind == 'batch' and restore_batch or restore_delivery

        restored = restored + (restore(saved) and 1 or 0)
    end

    return { SG_TASKS_DONE, restored }
end

-- Whether a webhook secret that Redis lacks may have been lost.  At any other
-- time its workspace has been deleted, perhaps by a gate that has no spool, and
-- a new one of that id must not get the saved secret.  Redis has not lost it
-- either if it still has the field that a gate of 0.1.0 leaves on deleting.
local function may_have_lost_secret(workspace)
    local record = read_scan_record()

    return (record.covered or 0) < record.epoch and now < record.epoch + MAX_RECOVERY_TIME
        and call('HEXISTS', names, 'replaced ' .. workspace) == 0
end

-- Reply: 1 if the workspace's saved webhook secret may be used, else 0.
function operations.recovering(workspace)
    return { SG_TASKS_DONE, may_have_lost_secret(workspace) and 1 or 0 }
end

-- "offered" is '', or a webhook secret for a workspace that has none.  Reply:
-- when the task was created, or else the time; the workspace's secret, or ''.
function operations.stamp(id, workspace, offered)
    local task, field = load_task(id), 'secret ' .. workspace

    if offered ~= '' and not may_have_lost_secret(workspace) then
        call('HSETNX', names, field, offered)
    end

    return { SG_TASKS_DONE, task and task.created or now, call('HGET', names, field) or '' }
end

-- Reply: 1 if one of the workspace's latest batches has that receipt, else 0.
function operations.has_rival(workspace, receipt)
    for _, member in ipairs(last_members(index, workspace .. ' batch', MAX_RIVALS)) do
        local task = load_task(last_word(member))

        if task and task.receipt == receipt then
            return { SG_TASKS_DONE, 1 }
        end
    end

    return { SG_TASKS_DONE, 0 }
end

-- Begins the next run of a batch that has failed, after "delay" ms.  "text" is
-- its task for that run, and further arguments are new deliveries.  The run's
-- number makes this fail for the later of two callers.  Reply: the task.
function operations.resume(text, limit, delay, ...)
    local resumed = cjson.decode(text)
    local task = load_task(resumed.id)

    if not is_live_batch(task) or task.status ~= 'failed'
        or run_of(resumed) ~= run_of(task) + 1
    then
        return { SG_TASKS_NO_TASK }
    end

    local refusal = refuse_to_run(task, limit)

    if refusal then
        return refusal
    end

    for _, delivery_text in ipairs({ ... }) do
        local delivery = cjson.decode(delivery_text)

        delivery.created = now
        attach(task, delivery)
        put(delivery)
    end

    task.spec, task.state, task.status = resumed.spec, resumed.state, 'running'
    task.finished, task.cancelled = nil, nil
    call('ZADD', index, 0, index_member(task, task.group))
    count_storage(task)
    schedule(task, tonumber(delay))

    return { SG_TASKS_DONE, store_task(task) }
end

-- Ends the delay of a resumed batch, whose checkpoint now has that number.
function operations.wake(id, number)
    local task = load_task(id)

    if is_live_batch(task) and not (task.finished or task.entry or task.place) then
        task.turn = math.max(task.turn, tonumber(number))
        schedule(task, 0)
        store_task(task)
    end

    return { SG_TASKS_DONE }
end

-- Notes that a scan is under way.  Reply: the epoch; the time; the time from
-- which a scan that begins now must look at changes, or 0 for all.
function operations.scanning()
    local record = read_scan_record()
    local full_is_due = now >= (record.full or 0) + FULL_SCAN_PERIOD

    ask_for_scan_in(SCAN_PATIENCE)

    return { SG_TASKS_DONE, record.epoch, now, full_is_due and 0 or record.covered or 0 }
end

-- Reply: for each id, 1 if there is no such task, else 0.
function operations.lacks(...)
    local reply = { SG_TASKS_DONE }

    for i, id in ipairs({ ... }) do
        reply[i + 1] = load_task(id) and 0 or 1
    end

    return reply
end

-- Records a finished scan, which has looked at all changes from "from" to "to".
function operations.scanned(epoch, from, to)
    local record = read_scan_record()

    if record.epoch ~= tonumber(epoch) then
        ask_for_scan_in(0)
        return { SG_TASKS_DONE }
    end

    call('HSET', scan_record, 'covered', to)
    call('HDEL', scan_record, 'wanted')

    if from == '0' then
        call('HSET', scan_record, 'full', to)
    end

    ask_for_scan_in(now < record.failover + RESCAN_TIME and RESCAN_PERIOD or SCAN_PERIOD)

    return { SG_TASKS_DONE }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
