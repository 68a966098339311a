-- The nodes that wait for a slot of a workspace, in order.  Each has 24 bytes
-- of one string: its id, and as a double when its place expires.
--
-- Needs   clock.lua

local PLACE_TTL = 2500

-- Returns the places that are ahead of the node's, and those behind it.
local function split(line, node)
    local text = call('GET', line) or ''
    local ahead, behind = '', nil

    for at = 1, #text, 24 do
        local id, expires = struct.unpack('<c16d', text, at)
        local place = expires > now and string.sub(text, at, at + 23) or ''

        if id == node and expires > now then
            behind = ''
        elseif behind then
            behind = behind .. place
        else
            ahead = ahead .. place
        end
    end

    return ahead, behind
end

local function stand(line, ahead, node, behind)
    local place = node and struct.pack('<c16d', node, now + PLACE_TTL) or ''

    call('SET', line, ahead .. place .. (behind or ''), 'PX', PLACE_TTL)
end
