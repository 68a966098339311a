-- Keeps the sums of storage_sums.lua right, and judges them.
--
-- Needs   clock.lua, schedule.lua, storage_sums.lua

-- One step of a recount ends after so many batches, or bytes of their states.
local RECOUNT_BATCHES, RECOUNT_BYTES = 50, 131072

-- The ms from one recount to the next, and the further ms for each batch.  A
-- batch takes some 30 us, so the recounts of a workspace take 0.15% of Redis.
local RECOUNT_PAUSE, RECOUNT_PAUSE_PER_BATCH = 1000, 20

-- With fewer bytes free, a batch's directory and checkpoints may not fit.
local MIN_FREE = 65536

-- What a batch's directory, checkpoint and partly used blocks take, with its
-- first few deliveries; what each further delivery takes; and how many batches
-- even the smallest quota allows.
local BATCH_OVERHEAD, FREE_DELIVERIES, DELIVERY_BYTES, MIN_BATCHES = 32768, 3, 4096, 64

local function number_of(value)
    return type(value) == 'number' and value or 0
end

local function table_of(value)
    return type(value) == 'table' and value or {}
end

-- A gate of 0.1.0 does not note the size of the inputs.  It is then estimated
-- from those that have been read.
local function input_bytes(spec, state)
    local read = number_of(state.next)

    if spec.input_bytes or read == 0 then
        return number_of(spec.input_bytes)
    end

    return math.ceil(number_of(state.offset) * number_of(spec.inputs) / read)
end

-- Returns the bytes that a batch holds, and how many of them are unwritten.
local function measure_batch(task)
    if task.deleted then
        return 0, 0
    end

    if task.status == 'new' then
        return task.reserved or 0, (task.reserved or 0) - (task.written or 0)
    end

    local state = decode_object(task.state)
    local bytes = math.max((task.delivered or 0) - FREE_DELIVERIES, 0) * DELIVERY_BYTES

    for _, segment in ipairs(table_of(state.segments)) do
        bytes = bytes + number_of(table_of(segment)[2])
    end

    -- The inputs of a batch that has run to its end are removed.
    if task.status ~= 'ready' then
        bytes = bytes + input_bytes(decode_object(task.spec), state)
    end

    return bytes, 0
end

-- Call this after a change to a task, and before store_task().
local function count_storage(task)
    if task.kind == 'batch' then
        count_as(task, measure_batch(task))
    end
end

-- Adds the next batches to the recount.  Returns true once it has them all.
local function recount_batches(workspace, sums)
    local prefix, recount, bytes = workspace .. ' batch', sums.recount, 0
    local members = call('ZRANGEBYLEX', index, '(' .. prefix .. ' ' .. recount.last,
                         '(' .. prefix .. '!', 'LIMIT', 0, RECOUNT_BATCHES)

    for _, member in ipairs(members) do
        local id = string.sub(member, #prefix + 2)
        local task = load_task(id)

        if task then
            if set_counted(sums, task, measure_batch(task)) then
                store_task(task)
            end

            add_to_sums(recount, unpack(task.counted))
            bytes = bytes + #(task.state or '')
        end

        recount.last = id

        if bytes > RECOUNT_BYTES then
            return false
        end
    end

    return #members < RECOUNT_BATCHES
end

-- Returns the workspace's sums, after one step of a recount if that is due.
-- This may store any of its batches, so store those that you hold before.
local function storage_of(workspace)
    local sums = load_sums(workspace) or { held = 0, unwritten = 0, due = now }

    if not sums.recount and now < sums.due then
        return sums
    end

    sums.recount = sums.recount or { held = 0, unwritten = 0, last = '' }

    if not recount_batches(workspace, sums) then
        sums.held = math.max(sums.held, sums.recount.held)
        store_sums(workspace, sums)
        call('ZADD', recounts, now, workspace)

        return sums
    end

    local batches = count_prefixed(index, workspace .. ' batch')

    sums = { held = sums.recount.held, unwritten = sums.recount.unwritten,
             due = now + RECOUNT_PAUSE + RECOUNT_PAUSE_PER_BATCH * batches }
    drop_sums(workspace)

    if batches > 0 then
        store_sums(workspace, sums)
    end

    return sums
end

-- Goes on with the recount that has waited longest, so that it ends even if its
-- workspace makes no more requests.
local function continue_recount()
    local workspace = call('ZRANGE', recounts, 0, 0)[1]

    if workspace then
        call('ZREM', recounts, workspace)
        storage_of(workspace)
    end
end

-- The bytes that the workspace is known to have on the disk.
local function stored_bytes(sums)
    return sums.held - sums.unwritten
end

-- A gate measures the free bytes before it asks, and another upload may be stored
-- in between.  So it first learns what the workspace has "stored".  Returns what
-- has been added to that since, which its measurement may have missed.
local function unmeasured_bytes(sums, stored)
    return math.max(stored_bytes(sums) - stored, 0)
end

-- Whether the workspace may hold "more" bytes beyond its sums, as sg_storage_e.
-- "quota" and "free" are SG_UNKNOWN if there is none, or it was not measured.
--
-- Without a quota, a workspace may hold no more than stays free.  So it gets at
-- most half of the room that the others leave, and they can always go on.  Only
-- that rule takes account of the optional "unmeasured" bytes.
local function judge_storage(sums, more, quota, free, unmeasured)
    local held, unwritten = sums.held + more, more > 0 and sums.unwritten + more or 0

    if quota ~= SG_UNKNOWN and held > quota then
        return SG_STORAGE_OVER_QUOTA
    end

    if free ~= SG_UNKNOWN and more + MIN_FREE > free then
        return SG_STORAGE_DISK_FULL
    end

    if quota == SG_UNKNOWN and free ~= SG_UNKNOWN and held > free - unwritten - (unmeasured or 0) then
        return SG_STORAGE_OVER_SHARE
    end

    return SG_STORAGE_FITS
end

-- Returns the reply that refuses an upload of "wanted" bytes, or nil if it fits.
-- "sums" include the bytes that it has "written", and no more of it.  The reply
-- is SG_TASKS_NO_ROOM; an sg_storage_e; the bytes held besides; those wanted.
local function refuse_upload(sums, written, wanted, quota, free, unmeasured)
    local outcome = judge_storage(sums, wanted - written, tonumber(quota), tonumber(free),
                                  unmeasured)

    if outcome ~= SG_STORAGE_FITS then
        return { SG_TASKS_NO_ROOM, outcome, math.max(sums.held - written, 0), wanted }
    end
end

-- Returns the reply that refuses one more batch, or nil.  Small batches take far
-- more of the disk than the bytes that they hold, so their number is judged too.
local function refuse_batch(workspace, sums, quota, free)
    local kept = count_prefixed(index, workspace .. ' batch')
    local room = tonumber(quota)

    if room == SG_UNKNOWN then
        room = tonumber(free) == SG_UNKNOWN and math.huge or free - sums.held
    end

    if kept >= MIN_BATCHES and (kept + 1) * BATCH_OVERHEAD > room then
        return { SG_TASKS_NO_ROOM, SG_STORAGE_TOO_MANY_BATCHES, kept }
    end
end

-- Counts one more delivery of a batch, or returns the reply that refuses it.  The
-- first few need no room, so that a full workspace can send its results away.
local function count_delivery(delivery, quota, free)
    local sums, batch = storage_of(delivery.workspace), load_task(delivery.batch)

    if not batch then
        return
    end

    batch.delivered = (batch.delivered or 0) + 1

    local refusal = batch.delivered > FREE_DELIVERIES
        and refuse_upload(sums, 0, DELIVERY_BYTES, quota, free)

    if not refusal then
        count_storage(batch)
        store_task(batch)
    end

    return refusal
end

-- Whether a running batch may store more, as sg_storage_e.  One that has stored
-- nothing new begins no recount, unless that could let it go on.
local function judge_results(task, has_grown, quota, free)
    local sums = not has_grown and load_sums(task.workspace)

    if sums and judge_storage(sums, 0, quota, free) == SG_STORAGE_FITS then
        return SG_STORAGE_FITS
    end

    return judge_storage(storage_of(task.workspace), 0, quota, free)
end
