-- How many bytes each workspace holds in the spool.
--
-- A workspace may keep 100,000 batches, too many to add up in one call.  So it
-- has running sums, and each batch has "counted": what it has added to them.
--
--   held        the bytes of its files, and those reserved for uploads
--   unwritten   the part of that which uploads have yet to write
--
-- Gates of 0.1.0 make, change and expire batches without counting them, and a
-- failover can bring a batch back.  So the sums are also recounted from the
-- batches, a few in each call (storage_count.lua).  While that goes on, they
-- have "recount": the same two sums over the batches up to the id "last".  A
-- change to one of those batches goes into both, so the recount is exact when
-- it ends and replaces the sums.
--
-- Keys    12  storage: a hash of each workspace's sums, as JSON
--         13  recounts: the workspaces whose recount has begun, scored by the
--             time of its latest step

local storage, recounts = unpack(KEYS, 12)

-- Sums that cannot be read count as none, so that a recount replaces them.
local function load_sums(workspace)
    local _, sums = pcall(cjson.decode, call('HGET', storage, workspace) or 'false')

    return type(sums) == 'table' and sums.held and sums.unwritten and sums.due and sums
end

local function store_sums(workspace, sums)
    call('HSET', storage, workspace, cjson.encode(sums))
end

local function drop_sums(workspace)
    call('HDEL', storage, workspace)
    call('ZREM', recounts, workspace)
end

local function add_to_sums(sums, held, unwritten)
    sums.held = math.max(sums.held + held, 0)
    sums.unwritten = math.max(sums.unwritten + unwritten, 0)
end

-- Makes the batch count with those bytes in "sums", if there are any.  Returns
-- whether that is a change.  The caller must then store both.
local function set_counted(sums, task, held, unwritten)
    local before = task.counted or { 0, 0 }
    local more_held, more_unwritten = held - before[1], unwritten - before[2]

    task.counted = { held, unwritten }

    if sums then
        add_to_sums(sums, more_held, more_unwritten)
    end

    if sums and sums.recount and task.id <= sums.recount.last then
        add_to_sums(sums.recount, more_held, more_unwritten)
    end

    return more_held ~= 0 or more_unwritten ~= 0
end

-- The same for the stored sums.  If the workspace has none, its first recount
-- will find the batch.  The caller must store the task.
local function count_as(task, held, unwritten)
    local sums = load_sums(task.workspace)

    if set_counted(sums, task, held, unwritten) and sums then
        store_sums(task.workspace, sums)
    end
end
