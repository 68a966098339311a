-- The arithmetic of core/sg_window.c.  A budget is stored as one string of
-- little-endian doubles: length, count and expiry for each open window.
-- Windows of other lengths are kept, since nodes may differ during a reload.

-- Charges all windows or none; "rates" is COUNT LENGTH ... in one string.
-- Adds each window's count and time left to "reply".  Returns the budget to
-- store and its last expiry, or nothing when a window is spent.
local function charge(budget, rates, reply)
    local counts, expiries, lengths = {}, {}, {}
    local spent = false

    for at = 1, budget and #budget or 0, 24 do
        local length, count, expires = struct.unpack('<ddd', budget, at)
        if expires > now then
            counts[length], expiries[length] = count, expires
        end
    end

    for limit, length in string.gmatch(rates, '(%d+) (%d+)') do
        length = tonumber(length)
        lengths[#lengths + 1] = length
        spent = spent or (counts[length] or 0) >= tonumber(limit)
    end

    for _, length in ipairs(lengths) do
        if not spent then
            counts[length] = (counts[length] or 0) + 1
            expiries[length] = expiries[length] or now + length
        end
        reply[#reply + 1] = counts[length] or 0
        reply[#reply + 1] = (expiries[length] or now) - now
    end

    if spent then
        return
    end

    local charged, last = '', now

    for length, expires in pairs(expiries) do
        charged = charged .. struct.pack('<ddd', length, counts[length], expires)
        last = math.max(last, expires)
    end

    return charged, last
end
