-- The operations on a workspace's storage in the spool.
--
-- Needs   clock.lua, schedule.lua, storage_count.lua, deletion.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   what the operation's comment lists

local operations = {}

-- Reply: the bytes that the workspace holds.
function operations.used(workspace)
    return { storage_of(workspace).held }
end

-- Lets the new batch "id", which has "written" bytes of inputs, have "wanted" in
-- all, if the workspace has room for that.  If there is no such batch, it only
-- checks.  Reply: an sg_storage_e; the bytes that the workspace holds besides.
function operations.reserve(workspace, id, written, wanted, quota, free)
    local sums, task = storage_of(workspace), load_task(id)

    written, wanted = tonumber(written), tonumber(wanted)

    if task and task.status == 'new' and task.kind == 'batch' then
        set_counted(sums, task, written, 0)
    else
        task = nil
        add_to_sums(sums, written, 0)
    end

    local outcome = judge_storage(sums, wanted - written, tonumber(quota), tonumber(free))
    local besides = sums.held - written

    if task then
        -- A refused upload keeps what it has written, until it is discarded.
        task.written, task.reserved = written, outcome == SG_STORAGE_FITS and wanted or written
        set_counted(sums, task, measure_batch(task))
        store_sums(workspace, sums)
        store_task(task)
    end

    return { outcome, besides }
end

-- Reply: SG_TASKS_DONE and the batch as it was, or SG_TASKS_NO_TASK.
function operations.delete(id)
    local task = load_task(id)

    if not task or task.kind ~= 'batch' or task.deleted then
        return { SG_TASKS_NO_TASK }
    end

    local before = cjson.encode(task)

    delete_batch(task)

    return { SG_TASKS_DONE, before }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
