-- Adds the tasks of events, which store/events/sg_events.h describes.
--
-- Needs   clock.lua, schedule.lua

-- The tasks that may be unfinished: the operator's of one type; a workspace's.
local MAX_OPERATOR_EVENTS, MAX_WORKSPACE_EVENTS = 100000, 1000

local function has_room_for_event(task)
    return count_prefixed(index, task.workspace .. ' ' .. task.group)
        < (task.workspace == SG_OPERATOR_WORKSPACE and MAX_OPERATOR_EVENTS or MAX_WORKSPACE_EVENTS)
end

-- The arguments are tasks.  Those that exist are left as they are.  Returns how
-- many it has added, and how many it has dropped for lack of room.
local function add_events(...)
    local added, dropped = 0, 0

    for _, text in ipairs({ ... }) do
        local task = cjson.decode(text)
        local is_new = call('HEXISTS', tasks, task.id) == 0

        if is_new and has_room_for_event(task) then
            add_task(task)
            schedule(task, 0)
            store_task(task)
            added = added + 1
        elseif is_new then
            dropped = dropped + 1
        end
    end

    return added, dropped
end
