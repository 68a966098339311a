-- What gates and runners do with tasks.
--
-- Needs   clock.lua, schedule.lua
-- Keys    those of schedule.lua
-- Args    one of the operations below, and its own
-- Reply   an outcome, as sg_tasks_e; then what the operation says

local MOST_KEPT, AT_ONCE, SHORTEST_TURN = 100000, 100, 2000

local operations = {}

-- Says whether a runner is alive, and how many jobs the workspace has running.
function operations.status(workspace)
    return { SG_TASKS_DONE, call('EXISTS', alive), count(index, workspace .. ' running') }
end

-- Adds a task, unless its group has "most".  One that is new has "patience" to
-- be started.
function operations.open(text, most, patience)
    local task = cjson.decode(text)
    local kind = task.workspace .. ' ' .. task.kind

    if call('EXISTS', alive) == 0 then
        return { SG_TASKS_NO_RUNNER }
    end

    if count(index, task.workspace .. ' ' .. task.group) >= tonumber(most) then
        return { SG_TASKS_TOO_MANY }
    end

    local oldest = count(index, kind) >= MOST_KEPT and first(index, kind)

    if oldest and oldest.finished then
        expire(oldest)
    end

    add(task)
    schedule(task, tonumber(patience))
    store(task)

    return { SG_TASKS_DONE }
end

-- Gives a new task more fields, and its deliveries.  Those that are new wait for
-- its end.  A name stays with the task that had it first.
function operations.start(id, fields, delay, ...)
    local task = load(id)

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
        add(delivery)

        if delivery.status ~= 'new' then
            schedule(delivery, 0)
        end

        store(delivery)
    end

    if task.name then
        call('HSETNX', names, task.name, id)
    end

    task.status = 'running'
    schedule(task, tonumber(delay))
    store(task)

    return { SG_TASKS_DONE }
end

-- Gives up a new task.  If it may hold slots, a runner makes sure that they are free.
function operations.discard(id, holds)
    local task = load(id)

    if not task or task.status ~= 'new' or task.entry or task.kind == 'remove' then
        return { SG_TASKS_DONE }
    end

    if holds == '1' then
        unlist(task)
        task.keep = 0
        schedule(task, 0)
        store(task)
    else
        expire(task)
    end

    return { SG_TASKS_DONE }
end

-- These three say the task.
function operations.get(id)
    local text = id and call('HGET', tasks, id)

    return text and { SG_TASKS_DONE, text } or { SG_TASKS_NO_TASK }
end

function operations.find(name)
    return operations.get(call('HGET', names, name))
end

function operations.cancel(id)
    local task = load(id)

    if not task then
        return { SG_TASKS_NO_TASK }
    end

    if not task.finished then
        task.cancelled = true

        -- A runner ends it, out of turn, since its inputs are to be removed.
        if not task.entry then
            unschedule(task)
            activate(task)
        end
    end

    return { SG_TASKS_DONE, store(task) }
end

-- Says the workspace's batches from before that id, newest first.
function operations.list(workspace, before, most)
    local prefix, reply = workspace .. ' batch ', { SG_TASKS_DONE }

    for i, member in ipairs(call('ZREVRANGEBYLEX', index, '(' .. prefix .. before,
                                 '[' .. prefix, 'LIMIT', 0, most)) do
        reply[i + 1] = call('HGET', tasks, string.sub(member, #prefix + 1))
    end

    return reply
end

-- Says the workspace's webhook secret, which becomes this one if it has none or
-- is to be replaced.
function operations.secret(workspace, secret, replace)
    call(replace == '1' and 'HSET' or 'HSETNX', names, 'secret ' .. workspace, secret)

    return { SG_TASKS_DONE, call('HGET', names, 'secret ' .. workspace) }
end

-- Leaves nothing for a workspace of the same id to inherit.
function operations.forget(workspace)
    call('HDEL', names, 'secret ' .. workspace)

    for _ = 1, AT_ONCE do
        local task = first(index, workspace)

        if not task then
            return { SG_TASKS_DONE }
        end

        unlist(task)
        task.workspace, task.cancelled, task.keep = SG_DELETED_WORKSPACE, true, 0

        if not task.entry then
            finish(task, 'failed')
        end

        store(task)
    end

    return { SG_TASKS_MORE }
end

local function wake(task)
    if task.finished or (task.status == 'new' and task.kind == 'batch') then
        expire(task)
    else
        schedule(task, 0)
        store(task)
    end
end

-- The entries whose runner has been silent for "ttl", and then new ones.
local function take_entries(most, ttl)
    local entries = {}

    for _, late in ipairs(call('XPENDING', stream, RUNNERS, 'IDLE', ttl, '-', '+', most)) do
        entries[#entries + 1] = call('XCLAIM', stream, RUNNERS, RUNNERS, 0, late[1])[1]
    end

    local new = #entries < most and call('XREADGROUP', 'GROUP', RUNNERS, RUNNERS,
                                         'COUNT', most - #entries, 'STREAMS', stream, '>')

    for _, entry in ipairs(new and new[1][2] or {}) do
        entries[#entries + 1] = entry
    end

    return entries
end

-- Begins a turn of some tasks.  Says each, with the batch that it delivers and
-- its workspace's webhook secret.
function operations.claim(most, ttl)
    local reply = { SG_TASKS_DONE }

    if not call('SET', alive, '', 'PX', ttl, 'GET') then
        redis.pcall('XGROUP', 'CREATE', stream, RUNNERS, 0, 'MKSTREAM')
    end

    for _, id in ipairs(call('ZRANGEBYSCORE', due, 0, now, 'LIMIT', 0, AT_ONCE)) do
        wake(load(id))
    end

    for _, entry in ipairs(most == '0' and {} or take_entries(tonumber(most), ttl)) do
        local task = load(entry[2][2])

        task.turn, task.since = task.turn + 1, now
        reply[#reply + 1] = store(task)
        reply[#reply + 1] = task.batch and call('HGET', tasks, task.batch) or ''
        reply[#reply + 1] = task.batch and call('HGET', names, 'secret ' .. task.workspace) or ''
    end

    return reply
end

-- The most slots that one of a lane's active batches may use.  What those that
-- have few inputs left cannot use goes to the others.
local function share(task, slots)
    local prefix, wants = task.lane .. ' active', {}

    for i, member in ipairs(call('ZRANGEBYLEX', lanes, '[' .. prefix .. ' ',
                                 '(' .. prefix .. '!', 'LIMIT', 0, task.width)) do
        wants[i] = load(string.match(member, '%S+$')).wants or 1
    end

    table.sort(wants)

    for i, wanted in ipairs(wants) do
        local even = math.ceil(slots / (#wants - i + 1))

        if wanted >= even or i == #wants then
            return even
        end

        slots = slots - wanted
    end

    return slots
end

-- Keeps the state of a task whose turn it still is.  "outcome" is '' to go on, a
-- time after which it wants another turn, or the status that it ends with.
-- A batch "wants" to scrape so many more inputs, in its workspace's "slots".
-- Says its share of those, whether it is cancelled, and whether
-- others should have a turn.
function operations.report(id, turn, state, outcome, wants, slots)
    local task = load(id)

    if not task or not task.entry or task.turn ~= tonumber(turn) then
        return { SG_TASKS_NO_TASK }
    end

    task.state, task.wants = state, tonumber(wants)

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

    store(task)

    return {
        SG_TASKS_DONE, task.kind == 'batch' and share(task, tonumber(slots)) or 0,
        task.cancelled and 1 or 0,
        outcome == '' and now > task.since + SHORTEST_TURN
            and count(lanes, task.lane .. ' waiting') > 0 and 1 or 0,
    }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
