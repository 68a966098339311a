-- Puts the keys of schedule.lua right where they disagree.  Redis does not undo
-- a script that fails half way, as when a command is denied, and a key may be
-- evicted or deleted by hand.
--
-- The task is the authority.  A member that names no task, or that its task
-- does not know of, is removed.  A task that lacks a member, or is in no place,
-- gets it back.  A task that cannot be read is removed, after which it is lost
-- like any other, and a scan of the spool is asked for.
--
-- Whatever would hold up a claim is repaired when the claim meets it.  The rest
-- is found by the sweep, which looks at a few members of each sorted set every
-- second, and begins again at the end.  The index is swept twice, once without
-- its finished tasks, of which there may be millions.
--
-- Needs   schedule.lua, scans.lua
-- Keys    those of schedule.lua and scans.lua

-- The ms between two steps of the sweep, and for which it is remembered.
local SWEEP_INTERVAL, SWEEP_TTL = 1000, 60000

-- The members that a step checks in a set of unfinished tasks, and of all.
local MANY_MEMBERS, FEW_MEMBERS = 24, 6

local UTF8_SEQUENCES = {
    '[\194-\223][\128-\191]',
    '\224[\160-\191][\128-\191]',
    '\237[\128-\159][\128-\191]',
    '[\225-\236\238\239][\128-\191][\128-\191]',
    '\240[\144-\191][\128-\191][\128-\191]',
    '[\241-\243][\128-\191][\128-\191][\128-\191]',
    '\244[\128-\143][\128-\191][\128-\191]',
}

-- cjson takes any bytes, but a gate cannot read a reply that is not UTF-8.
local function is_utf8(text)
    if string.find(text, '^[\1-\127]*$') then
        return true
    end

    for _, sequence in ipairs(UTF8_SEQUENCES) do
        text = string.gsub(text, sequence, ' ')
    end

    return not string.find(text, '[\128-\255]')
end

-- Like load_task(), but stricter, and for an id that should have a task.  One
-- that cannot be read is removed.  The spool may have a task that is lost.
local function load_or_remove(id)
    local text = id and call('HGET', tasks, id)
    local task = text and is_utf8(text) and decode_task(id, text)

    -- job_names.lua reads the spec of a task that has a name.
    if task and (not task.name or type(decode_object(task.spec).url) == 'string') then
        return task
    end

    if text then
        call('HDEL', tasks, id)
        redis.log(redis.LOG_WARNING, 'scrapegate: removed the unreadable task ' .. id)
    end

    if id and string.find(id, '^[sd]_') then
        ask_for_full_scan()
    end
end

-- Whether the task's entry will never reach a runner.  Entries are handed out
-- in order, so one that is not pending is lost if a later one is, or if the
-- stream is "drained" of those that were added before this call.
local function has_lost_entry(task, drained)
    local pending = call('XPENDING', stream, RUNNERS, task.entry, '+', 1)[1]

    if pending then
        return pending[1] ~= task.entry
    end

    return drained and entry_time(task.entry) < now
end

-- A task that is on its way out has left the index on purpose.
local function repair_index(task)
    if task.kind == 'remove' or task.keep == 0 or task.cancelled then
        return
    end

    call('ZADD', index, 0, index_member(task, task.kind))

    if not task.finished then
        call('ZADD', index, 0, index_member(task, task.group))
    end
end

-- Gives a task that is in no place the one that its status calls for.
local function repair_place(task)
    if task.finished then
        schedule(task, math.max(task.finished + task.keep - now, 1))
    elseif task.status ~= 'new' or task.kind == 'remove' then
        schedule(task, 0)
    elseif task.kind ~= 'deliver' then
        schedule(task, SG_TASK_START_TIMEOUT)
    else
        local batch = load_task(task.batch)

        if batch and not batch.finished then
            return
        end

        task.status = 'running'
        schedule(task, 0)
    end

    store_task(task)
end

local function repair(task, drained)
    repair_index(task)

    for _, field in ipairs(MEMBER_FIELDS) do
        if task[field] then
            call('ZADD', queues, 0, task[field])
        end
    end

    if task.entry and has_lost_entry(task, drained) then
        schedule(task, 0)
        store_task(task)
    elseif task.entry then
        call('ZADD', queues, 0, active_member(task))

        -- Its runner may have nothing to report for a minute.
        if should_yield(task) then
            ask_for_report(task)
        end
    elseif task.place then
        activate_next(task.lane)
    elseif not call('ZSCORE', due, task.id) then
        repair_place(task)
    end
end

local function has_queue_member(task, member)
    for _, field in ipairs(MEMBER_FIELDS) do
        if task[field] == member then
            -- A gate of 0.1.0 leaves these fields as they are.
            return not task.finished and (field ~= 'demand' or task.entry)
        end
    end

    return task.entry and member == active_member(task)
end

local function check_queue_member(member, drained)
    local task = load_or_remove(last_word(member))

    if task and has_queue_member(task, member) then
        -- The sweep of the index finds the others.
        if not call('ZSCORE', index, index_member(task, task.group)) then
            repair(task, drained)
        end

        return
    end

    if task then
        for _, field in ipairs(MEMBER_FIELDS) do
            if task[field] == member then
                task[field] = nil
                store_task(task)
            end
        end
    end

    call('ZREM', queues, member)
    activate_next(string.match(member, '^%S*'))
end

local function check_index_member(member, drained)
    local task = load_or_remove(last_word(member))

    if not task or string.match(member, '^%S*') ~= task.workspace
        or (member == index_member(task, task.group) and task.finished)
    then
        call('ZREM', index, member)
    end

    if task then
        repair(task, drained)
    end
end

-- Returns the bound after the range of that member, if it is "WORKSPACE KIND
-- ID".  Otherwise it is the member of an unfinished task.
local function skip_kind(member)
    local range, kind = string.match(member, '^(%S+ (%S+)) ')

    return (kind == 'batch' or kind == 'watch' or kind == 'deliver' or kind == 'event')
        and '(' .. range .. '!'
end

local function check_due(id, drained)
    local task = load_or_remove(id)

    if task then
        repair(task, drained)
    else
        call('ZREM', due, id)
    end
end

-- Returns the next members of a set whose scores are all 0, and notes where it
-- has stopped under "name".  "skip" may give the bound of a range to leave out.
local function next_members(name, set, count, skip)
    local from, members = call('HGET', sweep, name) or '-', {}

    for _ = 1, count do
        local member = call('ZRANGEBYLEX', set, from, '+', 'LIMIT', 0, 1)[1]

        if not member then
            from = '-'
            break
        end

        from = skip and skip(member)

        if not from then
            from, members[#members + 1] = '(' .. member, member
        end
    end

    call('HSET', sweep, name, from)

    return members
end

-- The same for "due", by rank.  What a change of ranks hides is seen next time.
local function next_due(count)
    local from = tonumber(call('HGET', sweep, 'due')) or 0
    local ids = call('ZRANGE', due, from, from + count - 1)

    call('HSET', sweep, 'due', #ids == count and from + count or 0)

    return ids
end

-- Whether the time that is noted under "name" is less than "pause" ms ago.  One
-- in the future is not, since a failover can set the clock back.
local function is_recent(name, pause)
    local age = now - (tonumber(call('HGET', sweep, name)) or 0)

    return age >= 0 and age < pause
end

-- Takes the next step of the sweep, if it is time.  "attempt" is to call a
-- function with the arguments after it, and to survive its failure.
local function sweep_on(attempt, drained)
    if is_recent('swept', SWEEP_INTERVAL) then
        return
    end

    call('HSET', sweep, 'swept', now)
    call('PEXPIRE', sweep, SWEEP_TTL)

    local function check_all(check, members)
        for _, member in ipairs(members) do
            attempt(check, member, drained)
        end
    end

    check_all(check_queue_member, next_members('lanes', queues, MANY_MEMBERS))
    check_all(check_index_member, next_members('unfinished', index, MANY_MEMBERS, skip_kind))
    check_all(check_index_member, next_members('index', index, FEW_MEMBERS))
    check_all(check_due, next_due(FEW_MEMBERS))
end
