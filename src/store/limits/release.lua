-- Frees a slot and tells the nodes that wait for one; and settles a
-- reservation.  Both are safe to repeat, and to run late.
--
-- Needs   clock.lua, credits.lua, admit.lua
-- Keys    the workspace's leases; to settle, those of credits.lua, and for an
--         input of a batch the last two of batch_heartbeat.lua; if anybody queues, the
--         line
-- Values  SG_RELEASE_VALUES or SG_SETTLE_VALUES in sg_script_values.h
-- Reply   1

local function free(leases, lease, line, values, at)
    if call('ZREM', leases, lease) == 0 then
        return
    end

    known[leases] = known[leases] and known[leases] - 1

    if line and call('EXISTS', line) == 1 then
        local SG_NOTIFY_VALUES = unpack_from(SG_NOTIFY_VALUES_FORMAT, values, at)

        redis.pcall('PUBLISH', channel, workspace)
    end
end

local function release(values, leases, line)
    local SG_RELEASE_VALUES, at =
        unpack_from(SG_RELEASE_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)

    free(leases, lease, line, values, at)

    return 1
end

local function settle(values, leases, credits, reservations, items, recent, line)
    local SG_SETTLE_VALUES, at =
        unpack_from(SG_SETTLE_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)

    line = input < 0 and items or line

    -- First, since it may fail: without its reservation, a retry charges nothing.
    free(leases, lease, line, values, at)

    local name = lease .. ' ' .. cost
    local live = call('ZREM', reservations, name) == 1
    local unsettled = live or call('ZREM', reservations, name .. LAPSED) == 1

    if period >= 0 and charged ~= '0' then
        unsettled = remember(reservations, lease .. ' settled')

        if unsettled then
            account(credits, period)
        end
    end

    -- An input of a batch may be scraped twice.
    if unsettled and input >= 0 and charged ~= '0' then
        charged = not call('ZSCORE', recent, 'ended')
            and call('SETBIT', items, input, 1) == 0 and charged or '0'
        call('PEXPIRE', items, SG_RECEIPT_TTL)

        if charged ~= '0' then
            call('ZADD', recent, input, input .. ' ' .. charged)
            call('PEXPIRE', recent, SG_RECEIPT_TTL)
        end
    end

    book(credits, live and -cost or 0, unsettled and charged or 0)

    if not live or charged ~= cost or period >= 0 then
        known[credits] = nil
    end

    return 1
end
