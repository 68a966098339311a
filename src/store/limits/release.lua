-- The release, settle and refund operations of multi_op.lua.  The first two
-- free a lease's slots and tell the nodes that wait for one.  Settle also turns
-- the lease's reservation into a charge.  All are safe to repeat, and to run
-- late.  A refund has only the two keys of credits.lua, and SG_REFUND_VALUES.
--
-- Needs   clock.lua, credits.lua, slots.lua, admit.lua
-- Keys    leases
--         credits          only to settle; see credits.lua
--         reservations     likewise
--         charged inputs   only to settle an input of a batch; see
--                          batch_heartbeat.lua
--         recent charges   likewise
--         wait list        only if any route has a queue
-- Values  SG_RELEASE_VALUES or SG_SETTLE_VALUES in sg_script_values.h; then
--         SG_NOTIFY_VALUES if there is a wait list
-- Reply   1

local function free_slots(leases, lease, slots, wait_list, values, at)
    local freed = remove_slots(leases, lease, slots)

    if freed == 0 then
        return
    end

    cached[leases] = cached[leases] and cached[leases] - freed

    if wait_list and call('EXISTS', wait_list) == 1 then
        local SG_NOTIFY_VALUES = unpack_from(SG_NOTIFY_VALUES_FORMAT, values, at)

        redis.pcall('PUBLISH', channel, workspace)
    end
end

local function release(values, leases, wait_list)
    local SG_RELEASE_VALUES, at =
        unpack_from(SG_RELEASE_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)

    free_slots(leases, lease, slots, wait_list, values, at)

    return 1
end

-- An input of a batch may be scraped again under another lease, but has one
-- charge at most.  Returns by how much "used" is to change.  batch_heartbeat.lua
-- describes the whole scheme.
local function charge_input(credits, charged_inputs, recent_charges, input, charged)
    local change = charged

    if call('ZSCORE', recent_charges, 'ended') then
        return '0'
    end

    if call('SETBIT', charged_inputs, input, 1) == 1 then
        local earlier = call('ZRANGEBYSCORE', recent_charges, input, input)[1]

        flush_credits()
        change = earlier and charged - string.match(earlier, '%d+$')

        if not change or change + (call('HGET', credits, 'used') or 0) < 0 then
            return '0'
        end

        call('ZREM', recent_charges, earlier)
    end

    call('ZADD', recent_charges, input, input .. ' ' .. charged)
    call('PEXPIRE', recent_charges, SG_RECEIPT_TTL)
    call('PEXPIRE', charged_inputs, SG_RECEIPT_TTL)

    return change
end

local function settle(values, leases, credits, reservations, charged_inputs, recent_charges,
                      wait_list)
    local SG_SETTLE_VALUES, at =
        unpack_from(SG_SETTLE_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)

    -- Without the two keys of a batch, the wait list comes two places earlier.
    wait_list = input < 0 and charged_inputs or wait_list

    -- This comes first because it may fail.  If the reservation were gone by
    -- then, the retry would charge nothing.
    free_slots(leases, lease, slots, wait_list, values, at)

    local name = lease .. ' ' .. cost
    local live = call('ZREM', reservations, name) == 1
    local unsettled = live or call('ZREM', reservations, name .. LAPSED) == 1

    -- A lease that was granted without Redis may have no reservation, so a
    -- receipt decides whether this is its first settlement.
    if day > 0 and charged ~= '0' then
        unsettled = add_receipt(reservations, lease .. ' settled')

        if unsettled then
            read_account(credits, day)
        end
    end

    if unsettled and input >= 0 and charged ~= '0' then
        charged = charge_input(credits, charged_inputs, recent_charges, input, charged)
    end

    change_credits(credits, live and -cost or 0, unsettled and charged or 0)

    -- What is left stays the same only if a live reservation is charged in
    -- full.
    if not live or charged ~= cost or day > 0 then
        cached[credits] = nil
    end

    return 1
end

-- The charge may have been made in the last period, or may still be on its way.
-- What "used" cannot give back is therefore added as a top-up.
local function refund(values, credits, reservations)
    local SG_REFUND_VALUES = unpack_from(SG_REFUND_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)

    if call('EXISTS', credits) == 1 and add_receipt(reservations, lease .. ' settled') then
        local returned = math.min(read_account(credits, day).used, amount)

        change_credits(credits, 0, -returned)
        call('HINCRBY', credits, 'added', digits[amount - returned])
        cached[credits] = nil
    end

    return 1
end
