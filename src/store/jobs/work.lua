-- The operations for runners, which call them through a gate.
--
-- Needs   clock.lua, schedule.lua, job_names.lua, webhook_secrets.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h
--         then what the operation's comment lists after "Reply"

-- Tasks that one call wakes, so that it cannot block Redis for long.
local MAX_PER_CALL = 100

-- Runners beyond this are not counted.
local MAX_RUNNERS = 1000

-- For how many ms a task runs before it is asked to yield to those that wait.
local MIN_TIME_SLICE = 2000

local operations = {}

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

-- The workspace's webhook secrets with spaces between, the one in force first.
local function signing_secrets(workspace)
    local text, replaced = load_secrets(workspace)

    for _, old in ipairs(replaced) do
        text = text .. ' ' .. old[1]
    end

    return text
end

-- Notes that a runner is alive, schedules the tasks that are due, and gives the
-- runner a task lease on up to "limit" tasks.  Reply: the number of live
-- runners; then three texts for each task, namely the task, the batch that it
-- delivers, and its signing_secrets().  The last two are '' unless it
-- is a delivery.
function operations.claim(limit, ttl)
    local reply = { SG_TASKS_DONE, math.max(count_runners(), 1) }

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
            secret = signing_secrets(task.workspace)
        end

        reply[#reply + 1] = batch or ''
        reply[#reply + 1] = secret or ''
    end

    return reply
end

-- Returns the set of those entries for which ask_for_report() was called, and
-- perhaps others.  The work is bounded by the number of entries.
local function asked_entries(entries)
    local asked, pending = {}, call('XPENDING', stream, RUNNERS, '-', '+', #entries + 1, ASKED)

    if #pending <= #entries then
        for _, found in ipairs(pending) do
            asked[found[1]] = true
        end
    else
        for _, entry in ipairs(entries) do
            asked[entry] = call('XPENDING', stream, RUNNERS, entry, entry, 1, ASKED)[1]
        end
    end

    return asked
end

-- Renews the task leases of those entries, and returns the entries that have one.
local function renew_entries(consumer, entries)
    if not entries[1] then
        return entries
    end

    entries[#entries + 1] = 'JUSTID'

    return call('XCLAIM', stream, RUNNERS, consumer, 0, unpack(entries))
end

-- Counts the runner as alive for "ttl" ms, and renews task leases without
-- loading their tasks.  Further arguments are their entries.  Reply: those that
-- the runner must report, because they are gone or were asked for.
function operations.renew(runner, ttl, ...)
    local reply, entries, plain, urgent = { SG_TASKS_DONE }, { ... }, {}, {}

    call('ZADD', runners, now + ttl, runner)
    call('ZREMRANGEBYRANK', runners, 0, -MAX_RUNNERS - 1)
    call('PEXPIRE', runners, ttl)

    -- Without the stream or its group, no lease is left.
    local has_group, asked = pcall(asked_entries, entries)

    if not has_group then
        return { SG_TASKS_DONE, unpack(entries) }
    end

    for _, entry in ipairs(entries) do
        local part = asked[entry] and urgent or plain

        part[#part + 1] = entry
    end

    -- These stay marked until their report, because this reply may be lost.
    renew_entries(ASKED, urgent)

    -- XCLAIM keeps the order, so one pass finds what it has left out.
    local renewed, i = renew_entries(RUNNERS, plain), 1

    for _, entry in ipairs(entries) do
        if renewed[i] == entry then
            i = i + 1
        else
            reply[#reply + 1] = entry
        end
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
