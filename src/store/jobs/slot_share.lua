-- How the active batches of a workspace share its slots.
--
-- The slots are shared equally, except that a batch with fewer inputs left than
-- its share leaves the rest to the others (max-min fairness).  Shares are
-- rounded up so that no slot is idle; admit.lua still enforces the limit.
--
-- Each active batch has a member "QUEUE wants INPUTS ID", so these are sorted
-- by the inputs left, and can be counted without loading a task.  Each step
-- serves all batches that want up to an eighth more than the least, as if they
-- wanted the least.  That makes a share a little too large at worst, and takes
-- under 100 steps however many batches there are.
--
-- Needs   schedule.lua
-- Keys    those of schedule.lua

-- Returns the most slots that the batch may use, of the workspace's "slots".
local function slot_share(task, slots)
    local prefix = task.lane .. ' wants'
    local from, last = '[' .. prefix .. ' ', '(' .. prefix .. '!'
    local unserved = call('ZLEXCOUNT', queues, from, last)

    while unserved > 0 do
        local equal_share = math.ceil(slots / unserved)

        if task.wants <= equal_share or unserved == 1 then
            return equal_share
        end

        local member = call('ZRANGEBYLEX', queues, from, last, 'LIMIT', 0, 1)[1]
        local least = tonumber(string.match(member, '^%d+', #prefix + 2)) or equal_share

        if least >= equal_share then
            return equal_share
        end

        local most = math.min(least + math.floor(least / 8), equal_share - 1)
        local to = '(' .. prefix .. ' ' .. sortable(most + 1)
        local served = call('ZLEXCOUNT', queues, from, to)

        -- Only a malformed member is not in the range that it begins.
        if served == 0 then
            return equal_share
        end

        slots, unserved, from = slots - least * served, unserved - served, to
    end

    return slots
end
