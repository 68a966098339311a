-- A runner's claim.  It notes that a runner is alive, schedules the tasks that
-- are due, takes a step of the sweep, and gives the runner task leases.
--
-- Each step, and each task in a step, may fail without the others.  The first
-- failure is kept in "trouble" for the TTL, so that the health of every node
-- can tell it.  A failure that lasts comes again within that time.
--
-- Needs   job_names.lua, repair.lua, scans.lua, webhook_secrets.lua, storage_count.lua
-- Keys    those of schedule.lua and scans.lua
-- Args    1  the most tasks to give
--         2  the TTL of a task lease
--         3  1 if the gate has a spool, else 0
-- Reply   1  SG_TASKS_DONE, or SG_TASKS_FAILING if a failure has left the
--            runner without tasks
--         2  the number of live runners, or the failure
--         3  1 if this runner is to scan the spool, else 0
--         then three texts for each task: the task, the batch that it delivers,
--         and its signing_secrets().  Only a delivery has the second, and only
--         that or an event the third; else they are ''

-- Tasks that one call wakes, so that it cannot block Redis for long.
local MAX_DUE = 64

-- The ms after which a due task is tried again, if that has failed.
local RETRY_DELAY = 1000

-- The search for abandoned tasks passes every task lease.  So after one that
-- has found them all, there is none for so many ms.
local SEARCH_PAUSE = 400

-- For how many ms a scan that was asked for may be waited for.
local MAX_SCAN_WAIT = 600000

local limit, ttl, has_spool = tonumber(ARGV[1]), ARGV[2], ARGV[3] == '1'
local reply, failure = { SG_TASKS_DONE, 1, 0 }, nil

-- This write is outside any attempt, so that a server which takes no writes is
-- seen as an outage.
call('SET', alive, '', 'PX', ttl)

-- Before version 7.2, Redis's errors do not say which command it has refused.
call = function(command, ...)
    local result = redis.pcall(command, ...)

    if type(result) == 'table' and result.err then
        error('Redis refuses ' .. command .. ': ' .. result.err, 0)
    end

    return result
end

-- Calls the function, and returns whether that has worked, and its result.
local function attempt(action, ...)
    local worked, result = pcall(action, ...)

    if not worked and not failure then
        failure = string.gsub(string.sub(tostring(result), 1, 300), '[^ -~]', '?')

        if not string.find(failure, '^Redis refuses') then
            failure = 'A script has failed: ' .. failure
        end

        redis.call('SET', trouble, failure, 'PX', ttl)
    end

    return worked, result
end

-- A new group begins at the start of the stream, so every entry is handed out
-- again.  That ends the task leases that were lost with the old group.
local function require_group()
    local probe = redis.pcall('XPENDING', stream, RUNNERS, '-', '+', 1)

    if probe.err and string.find(probe.err, 'NOGROUP') then
        call('XGROUP', 'CREATE', stream, RUNNERS, 0, 'MKSTREAM')
    end
end

local function ask_for_scan()
    if has_spool and now >= read_scan_record().ask then
        ask_for_scan_in(SCAN_PATIENCE)
        call('HSETNX', scan_record, 'wanted', now)
        reply[3] = 1
    end
end

-- Whether a batch that looks never started may only have lost its start, which
-- a scan would restore.  Runners of 0.1.0 never scan, so this ends by itself.
local function awaits_scan(task)
    return task.status == 'new' and task.kind == 'batch'
        and now < (tonumber(call('HGET', scan_record, 'wanted')) or 0) + MAX_SCAN_WAIT
end

-- A task that is due expires if it has finished, or is a batch that was never
-- started.  Any other goes to the runners.
local function run_due(id)
    local task = load_or_remove(id)

    if not task then
        return call('ZREM', due, id)
    end

    if awaits_scan(task) then
        return call('ZADD', due, now + RETRY_DELAY, id)
    end

    if task.finished or (task.status == 'new' and task.kind == 'batch') then
        return expire(task)
    end

    repair_index(task)

    -- A gate of 0.1.0 has started this job, and has not looked for namesakes.
    if task.name and not task.named and not task.displaced then
        take_name(task, false)
    end

    schedule(task, 0)
    store_task(task)
end

local function run_all_due()
    for _, id in ipairs(call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, MAX_DUE)) do
        if not attempt(run_due, id) then
            call('ZADD', due, now + RETRY_DELAY, id)
        end
    end
end

-- The workspace's webhook secrets with spaces between, the one in force first.
local function signing_secrets(workspace)
    local text, replaced = load_secrets(workspace)

    for _, old in ipairs(replaced) do
        text = text .. ' ' .. old[1]
    end

    return text
end

local function room_left()
    return limit - (#reply - 3) / 3
end

-- Gives the runner a lease on the task of a pending entry, or drops the entry
-- if no task has it.
local function give(entry, id)
    local task = load_or_remove(id)

    if not task or task.entry ~= entry then
        call('XDEL', stream, entry)
        call('XACK', stream, RUNNERS, entry)

        return task and repair(task, false)
    end

    local batch, secret

    if task.batch then
        batch = call('HGET', tasks, task.batch)
        batch = batch and load_or_remove(task.batch) and batch
    end

    if task.batch or task.kind == 'event' then
        secret = signing_secrets(task.workspace)
    end

    task.turn, task.since = task.turn + 1, now
    reply[#reply + 1] = store_task(task)
    reply[#reply + 1] = batch or ''
    reply[#reply + 1] = secret or ''
end

-- Gives the tasks whose lease has not been renewed for the TTL.  XCLAIM has
-- nothing for a pending entry that has left the stream.
local function give_abandoned()
    if is_recent('searched', SEARCH_PAUSE) then
        return
    end

    local abandoned = call('XPENDING', stream, RUNNERS, 'IDLE', ttl, '-', '+', limit)

    if #abandoned < limit then
        call('HSET', sweep, 'searched', now)
    end

    for _, pending in ipairs(abandoned) do
        local entry = call('XCLAIM', stream, RUNNERS, RUNNERS, 0, pending[1])[1]

        attempt(give, pending[1], entry and entry[2][2])
    end
end

-- Gives tasks that no runner has had.  Returns true if there are no more.
local function give_new()
    local room = room_left()
    local found = room > 0 and call('XREADGROUP', 'GROUP', RUNNERS, RUNNERS,
                                    'COUNT', room, 'STREAMS', stream, '>')
    local entries = found and found[1][2] or {}

    for _, entry in ipairs(entries) do
        attempt(give, entry[1], entry[2][2])
    end

    return #entries < room
end

-- Gives waiting batches beyond the width of their queues, each from the queue
-- that has the fewest active.
local function give_crowded()
    if call('EXISTS', crowded) == 0 then
        return
    end

    for _ = 1, math.min(room_left(), spare_leases()) do
        local lane = call('ZRANGE', crowded, 0, 0)[1]

        if not lane then
            break
        end

        call('ZREM', crowded, lane)
        activate_next(lane, true)
    end

    give_new()
end

local function count_live_runners()
    reply[2] = math.max(count_runners(), 1)
end

local has_group, can_read, drained = attempt(require_group), true, false

attempt(count_live_runners)
attempt(ask_for_scan)
attempt(run_all_due)
attempt(continue_recount)

if has_group and limit > 0 then
    attempt(give_abandoned)
    can_read, drained = attempt(give_new)
end

drained = can_read and drained

if drained then
    attempt(give_crowded)
end

if has_group then
    attempt(sweep_on, attempt, drained)
end

if not (has_group and can_read) and #reply == 3 then
    return { SG_TASKS_FAILING, failure }
end

return reply
