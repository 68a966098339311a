-- The wait list of nodes: those that have a request waiting for a slot of the
-- workspace, in order.  sg_queue.h describes the whole queue.
--
-- The list is one string, under the key "line".  Each entry is a node's id and,
-- as a double, the time at which the entry expires.  A node has one entry for
-- each slot that its first waiting request needs, all in a row.  It joins the
-- end when that request is refused, and renews its entries with each further
-- try.  It leaves when it gets the slots or has no request left.  A dead node
-- stops trying, so its entries expire after SG_WAIT_ENTRY_TTL.
--
-- A node also has entries for the free slots that one of its requests has left
-- to earlier ones, so that no other node takes them before those have asked.
--
-- Needs   clock.lua

-- Returns the entries that are ahead of the node's, those behind them, and the
-- number of its own, without any that have expired.  If the node is not in the
-- list, all entries are ahead and the second result is nil.
local function read_wait_list(wait_list, node)
    local text = call('GET', wait_list)

    if not text then
        return '', nil, 0
    end

    local ahead, behind, own = {}, nil, 0

    for at = 1, #text, SG_WAIT_ENTRY_SIZE do
        local id, expires = unpack_from(SG_WAIT_ENTRY_FORMAT, text, at)

        if expires > now and id == node then
            behind, own = behind or {}, own + 1
        elseif expires > now then
            table.insert(behind or ahead, string.sub(text, at, at + (SG_WAIT_ENTRY_SIZE - 1)))
        end
    end

    return table.concat(ahead), behind and table.concat(behind), own
end

-- Fresh entries for a node that waits for so many slots.
local function wait_entries(node, slots)
    return string.rep(pack(SG_WAIT_ENTRY_FORMAT, node, now + SG_WAIT_ENTRY_TTL), slots)
end

-- Stores the list, with a node's own entries, or '', between the two parts.
local function write_wait_list(wait_list, ahead, own, behind)
    call('SET', wait_list, ahead .. own .. (behind or ''), 'PX', SG_WAIT_ENTRY_TTL)
end
