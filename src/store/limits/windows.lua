-- The arithmetic of core/limits/sg_window.c.  All numbers are little-endian doubles in
-- a string: rates have a count and a length each, and a stored budget has the
-- length, count and expiry of each open window.  Windows of other lengths are
-- kept, since nodes may differ during a reload.
--
-- Needs   clock.lua

-- Charges all windows or none.  Returns each one's count and time left as they
-- were before; then, unless one is spent, the budget to store, and its last
-- expiry if a window has opened.
local function charge(budget, rates)
    local report, charged, others = '', '', budget or ''
    local spent, opened = false, false

    for at = 1, #rates, SG_PACKED_RATE_SIZE do
        local limit, length = unpack_from('<dd', rates, at)
        local count, expires = 0, now

        for place = 1, #others, 24 do
            local its_length, its_count, its_end = unpack_from('<ddd', others, place)

            if its_length == length then
                if its_end > now then
                    count, expires = its_count, its_end
                end

                others = #others == 24 and ''
                    or string.sub(others, 1, place - 1) .. string.sub(others, place + 24)
                break
            end
        end

        spent, opened = spent or count >= limit, opened or count == 0
        report = report .. pack('<dd', count, expires - now)
        charged = charged .. pack('<ddd', length, count + 1,
                                  count == 0 and now + length or expires)
    end

    if spent then
        return report
    end

    if not opened then
        return report, charged .. others
    end

    local all, kept, last = charged .. others, '', now

    for place = 1, #all, 24 do
        local expires = unpack_from('<d', all, place + 16)

        if expires > now then
            kept, last = kept .. string.sub(all, place, place + 23), math.max(last, expires)
        end
    end

    return report, kept, last
end
