-- Replaces the spec of a task, if a runner still has that lease on it.  If not,
-- the report that follows this call is refused.
--
-- Needs   clock.lua, schedule.lua
-- Keys    those of schedule.lua
-- Args    1  the task's id
--         2  the number of the task lease
--         3  the spec, as JSON
-- Reply   1  an outcome, as sg_tasks_e in sg_script_values.h

local task = load_leased_task(ARGV[1], ARGV[2])

if not task then
    return { SG_TASKS_NO_TASK }
end

task.spec = ARGV[3]
store_task(task)

return { SG_TASKS_DONE }
