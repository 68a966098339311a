-- The operations on a workspace's storage in the spool.
--
-- Needs   clock.lua, schedule.lua, storage_count.lua, deletion.lua
-- Keys    those of schedule.lua
-- Args    1  the name of a function in "operations" below
--         then that function's parameters
-- Reply   what the operation's comment lists

local operations = {}

-- Reply: the bytes that the workspace holds; those of them that are stored.
function operations.used(workspace)
    local sums = storage_of(workspace)

    return { sums.held, stored_bytes(sums) }
end

-- Whether an upload of "wanted" bytes could fit.  Others that are under way are
-- left out, since they may fail, or be this one's first attempt.  Reply:
-- SG_TASKS_DONE, or that of refuse_upload().
function operations.check(workspace, wanted, quota, free)
    local sums = storage_of(workspace)

    add_to_sums(sums, -sums.unwritten, -sums.unwritten)

    return refuse_upload(sums, 0, tonumber(wanted), quota, free) or { SG_TASKS_DONE }
end

-- Lets a new batch, which has "written" bytes of inputs, have "wanted" in all.
-- "stored" is for unmeasured_bytes(), and leaves that batch out.  Reply:
-- SG_TASKS_DONE and the "stored" for the next call, or that of refuse_upload().
function operations.reserve(workspace, id, written, wanted, quota, free, stored)
    local sums, task = storage_of(workspace), load_task(id)

    -- The upload goes on if a failover has lost its task, which is restored.
    local is_known = task and task.status == 'new' and task.kind == 'batch'

    written, wanted = tonumber(written), tonumber(wanted)

    if is_known then
        set_counted(sums, task, written, 0)
    else
        add_to_sums(sums, written, 0)
    end

    local refusal = refuse_upload(sums, written, wanted, quota, free,
                                  unmeasured_bytes(sums, stored + written))

    if is_known then
        task.written, task.reserved = written, refusal and written or wanted
        set_counted(sums, task, measure_batch(task))
        store_sums(workspace, sums)
        store_task(task)
    end

    return refusal or { SG_TASKS_DONE, stored_bytes(sums) - written }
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
