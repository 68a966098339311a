-- Deletes a batch at its customer's request.
--
-- A batch that has finished simply expires.  One that has not may have inputs
-- in flight, which are charged but will never be records.  So it is treated as
-- if its runner had died and it had been cancelled: the task lease ends at once,
-- and the next runner to take it can only end it.  That report refunds every
-- charge that the stored state has no outcome for (batch_heartbeat.lua), and the
-- batch then expires.  Runners and gates of 0.1.0 do all of that too.  Until
-- then "deleted" hides it from clients, and it counts for no storage.
--
-- Needs   clock.lua, schedule.lua, storage_count.lua

-- The ms in which the gate removes the files, before a runner is given the task.
-- Only the gate empties them first, which frees the disk while a download is open.
local REMOVAL_TIME = 500

-- How many of the workspace's deliveries are searched for the batch's.  Any
-- other ends at its next attempt, when its runner finds no batch.
local MAX_SEARCHED_DELIVERIES = 100

local function cancel_delivery(batch, id)
    local delivery = load_task(id)

    if not delivery or delivery.batch ~= batch.id or delivery.finished or delivery.cancelled then
        return
    end

    delivery.status, delivery.cancelled = 'running', true

    if delivery.entry then
        ask_for_report(delivery)
    else
        schedule(delivery, 0)
    end

    store_task(delivery)
end

-- Only deliveries that were made before the batch ended are listed in it.
local function cancel_deliveries(batch)
    local prefix = batch.workspace .. ' delivering'

    for _, id in ipairs(batch.deliveries or {}) do
        cancel_delivery(batch, id)
    end

    for _, member in ipairs(last_members(index, prefix, MAX_SEARCHED_DELIVERIES)) do
        cancel_delivery(batch, last_word(member))
    end
end

-- This stores the task.
local function delete_batch(task)
    task.deleted, task.cancelled, task.keep = true, true, 0
    count_storage(task)
    cancel_deliveries(task)

    if task.finished then
        expire(task, REMOVAL_TIME)
    else
        schedule(task, REMOVAL_TIME)
        store_task(task)
    end
end
