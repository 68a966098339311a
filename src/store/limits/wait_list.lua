-- The wait list of nodes: those that have a request waiting for a slot of the
-- workspace, in order.  sg_queue.h describes the whole queue.
--
-- The list is one string, under the key "line".  Each entry is a node's id and,
-- as a double, the time at which the entry expires.  A node joins the end when
-- its first waiting request is refused, and renews its entry with each further
-- try.  It leaves when it gets a slot or has no request left.  A dead node
-- stops trying, so its entry expires after SG_WAIT_ENTRY_TTL.
--
-- Needs   clock.lua

-- Returns the entries that are ahead of the node's, and those behind it, without
-- any that have expired.  If the node is not in the list, all entries are ahead
-- and the second result is nil.
local function read_wait_list(wait_list, node)
    local text = call('GET', wait_list) or ''
    local ahead, behind = '', nil

    for at = 1, #text, SG_WAIT_ENTRY_SIZE do
        local id, expires = struct.unpack(SG_WAIT_ENTRY_FORMAT, text, at)
        local entry = expires > now and string.sub(text, at, at + (SG_WAIT_ENTRY_SIZE - 1)) or ''

        if id == node and expires > now then
            behind = ''
        elseif behind then
            behind = behind .. entry
        else
            ahead = ahead .. entry
        end
    end

    return ahead, behind
end

-- Stores the list, with a fresh entry for the node between the two parts.  If
-- "node" is nil, no entry is put there.
local function write_wait_list(wait_list, ahead, node, behind)
    local entry = node and struct.pack(SG_WAIT_ENTRY_FORMAT, node, now + SG_WAIT_ENTRY_TTL) or ''

    call('SET', wait_list, ahead .. entry .. (behind or ''), 'PX', SG_WAIT_ENTRY_TTL)
end
