-- Rate windows, with the same arithmetic as core/limits/sg_window.c.  Three
-- kinds of string are used.  Each has a group of little-endian doubles for each
-- window:
--
--   rates    the limit; the window's length
--   budget   the window's length; its count; its end.  Redis stores this
--   report   the count; the time left
--
-- A stored window whose length is not among the rates is kept until it ends,
-- because nodes may have different rates during a reload.
--
-- Needs   clock.lua

-- Counts one request in all windows of the budget, or in none if one is spent.
-- It does not write to Redis.  Returns:
--
--   1  the report of the windows as they were before this request
--   2  the budget to store, or nil if a window is spent
--   3  when the budget's last window ends, or nil if no window has opened
local function charge_windows(budget, rates)
    local report, charged, others = '', '', budget or ''
    local spent, opened, last = false, false, now

    -- It goes backwards because Lua copies nothing to put '' after a string.
    for at = #rates - (SG_PACKED_RATE_SIZE - 1), 1, -SG_PACKED_RATE_SIZE do
        local limit, length = unpack_from('<dd', rates, at)
        local count, expires = 0, now

        for offset = 1, #others, SG_STORED_WINDOW_SIZE do
            local stored_length, stored_count, stored_end = unpack_from('<ddd', others, offset)

            if stored_length == length then
                if stored_end > now then
                    count, expires = stored_count, stored_end
                end

                if #others == SG_STORED_WINDOW_SIZE then
                    others = ''
                else
                    others = string.sub(others, 1, offset - 1)
                        .. string.sub(others, offset + SG_STORED_WINDOW_SIZE)
                end

                break
            end
        end

        report = pack('<dd', count, expires - now) .. report

        if count == 0 then
            opened, expires = true, now + length
        end

        spent, last = spent or count >= limit, expires > last and expires or last
        charged = pack('<ddd', length, count + 1, expires) .. charged
    end

    if spent then
        return report
    end

    if not opened then
        return report, charged .. others
    end

    -- The key gets a new expiry, so this is the time to drop ended windows.
    for offset = 1, #others, SG_STORED_WINDOW_SIZE do
        local expires = unpack_from('<d', others, offset + 16)

        if expires > now then
            charged = charged .. string.sub(others, offset, offset + (SG_STORED_WINDOW_SIZE - 1))
            last = math.max(last, expires)
        end
    end

    return report, charged, last
end
