-- What a runner does with the task leases that claim.lua has given it.
--
-- Needs   clock.lua, schedule.lua, slot_share.lua, storage_count.lua, event_tasks.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h
--         then what the operation's comment lists after "Reply"

-- Runners beyond this are not counted.
local MAX_RUNNERS = 1000

-- A delivery sleeps only if it asks for so many ms.  A runner of 0.1.0 asks for
-- fewer, and copies a "wake_at" that is out of date.
local MIN_SLEEP = 60000

local operations = {}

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
    call('ZREMRANGEBYSCORE', runners, '-inf', now)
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

-- Notes what a batch's report says, for its share, the metrics and deliveries.
local function note_batch(task, facts)
    task.wants, task.slots = facts.wants, facts.slots or task.slots
    note_demand(task)
    set_member(task, 'waits', facts.waits and WAITS .. ' ' .. facts.waits)
    wake_deliveries(task, facts.records, facts.errors)
end

-- Lets a delivery sleep for "delay" ms, or until its batch has "wake_at"
-- records or ends.  That may have happened since the runner saw the batch, and
-- is checked here, where no report of the batch can come between.
local function sleep(task, delay, facts)
    local batch = load_task(task.batch)
    local state = decode_object(batch and batch.state)
    local count = (tonumber(state.records) or 0)
        + (facts.include_errors and tonumber(state.errors) or 0)

    if not batch or batch.kind ~= 'batch' or batch.finished or count >= facts.wake_at then
        return schedule(task, 0)
    end

    schedule(task, delay)
    set_member(task, 'wakes', string.format('%s %s %s', batch.id,
                                            facts.include_errors and 'lines' or 'records',
                                            sortable(facts.wake_at)))
end

-- Stores a task's state, if "task_lease" is still the number of its lease.
-- "outcome" says what happens next:
--
--   ''         the runner goes on, and its lease is renewed
--   a number   the lease ends, and the task runs again after so many ms
--   a status   the task finishes with that status
--
-- "facts_text" is a JSON object with what is needed from the spec and the
-- state, which may be large:
--
--   batch      wants, records, errors; waits, a code, if it cannot go on; slots,
--              the workspace's concurrency, and quota, if it is known; free, the
--              bytes of the spool
--   delivery   wake_at and include_errors, if it waits for its batch
--
-- Further arguments are the tasks of the event that the job has finished.
--
-- Reply: a batch's share of the slots, or 0; 1 if the task is cancelled; 1 if
-- the runner should yield it to others that wait; whether a batch that goes on
-- has room for more results, as sg_storage_e; the two results of add_events().
function operations.report(id, task_lease, state, outcome, facts_text, ...)
    local task = load_leased_task(id, task_lease)
    local facts, delay = cjson.decode(facts_text), tonumber(outcome)

    if not task then
        return { SG_TASKS_NO_TASK }
    end

    local has_news = task.state ~= state

    task.state = state

    if task.kind == 'batch' then
        note_batch(task, facts)
    end

    if outcome == '' then
        call('XCLAIM', stream, RUNNERS, RUNNERS, 0, task.entry, 'JUSTID')
    elseif delay and delay >= MIN_SLEEP and facts.wake_at then
        sleep(task, delay, facts)
    elseif delay then
        schedule(task, delay)
    elseif task.kind == 'remove' then
        delete(task)
        return { SG_TASKS_DONE }
    else
        finish(task, outcome)
    end

    count_storage(task)
    store_task(task)

    return {
        SG_TASKS_DONE,
        task.kind == 'batch' and slot_share(task, facts.slots or 1) or 0,
        task.cancelled and 1 or 0,
        outcome == '' and should_yield(task) and 1 or 0,
        outcome == '' and facts.quota
            and judge_results(task, has_news, facts.quota, facts.free)
            or SG_STORAGE_FITS,
        add_events(...),
    }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
