-- Frees a slot and tells the nodes that wait for one; and settles a
-- reservation.  Both are safe to repeat, and to run late.
--
-- Needs   clock.lua, credits.lua, admit.lua
-- Keys    the workspace's leases; to settle, those of credits.lua, and for an
--         input of a batch the last two of batch_heartbeat.lua; if anybody queues, the
--         line
-- Values  lease id; to settle, the input's index or -1, the credits reserved and
--         those to charge as text, and the period if a node granted the lease
--         alone, or else -1; with the line, the channel and the workspace
-- Reply   1

local function free(leases, lease, line, values, at)
    if call('ZREM', leases, lease) == 0 then
        return
    end

    known[leases] = known[leases] and known[leases] - 1

    if line and call('EXISTS', line) == 1 then
        local channel, workspace = unpack_from('ss', values, at)

        redis.pcall('PUBLISH', channel, workspace)
    end
end

local function release(values, leases, line)
    local lease, at = unpack_from('s', values, 3)

    free(leases, lease, line, values, at)

    return 1
end

local function settle(values, leases, credits, reservations, items, recent, line)
    local lease, item, cost, charged, period, at = unpack_from('<sdssd', values, 3)

    line = item < 0 and items or line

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
    if unsettled and item >= 0 and charged ~= '0' then
        charged = not call('ZSCORE', recent, 'ended')
            and call('SETBIT', items, item, 1) == 0 and charged or '0'
        call('PEXPIRE', items, REMEMBERED)

        if charged ~= '0' then
            call('ZADD', recent, item, item .. ' ' .. charged)
            call('PEXPIRE', recent, REMEMBERED)
        end
    end

    book(credits, live and -cost or 0, unsettled and charged or 0)

    if not live or charged ~= cost or period >= 0 then
        known[credits] = nil
    end

    return 1
end
