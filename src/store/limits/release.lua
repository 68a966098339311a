-- The release, settle and refund operations of multi_op.lua.  The first two
-- free a lease's slots and tell the nodes that wait for one.  Settle also turns
-- the lease's reservation into a charge.  All are safe to repeat, and to run
-- late.
--
-- Needs   clock.lua, credits.lua, charges.lua, input_charges.lua, slots.lua, admit.lua
-- Keys    leases           not for a refund
--         credits          not for a release; see credits.lua
--         reservations     likewise
--         wait list        only if any route has a queue, and not for a refund
--         charged inputs   only to settle an input of a batch; see
--                          batch_heartbeat.lua
--         recent charges   likewise
--         ceilings         only with ceiling_ids; see charges.lua
--         journal          only with an entry; likewise
--         repeats          with their ends; only to settle a scrape that has an
--                          Idempotency-Key; see repeats.lua
-- Values  SG_RELEASE_VALUES, SG_SETTLE_VALUES or SG_REFUND_VALUES in
--         sg_script_values.h; then SG_NOTIFY_VALUES if there is a wait list
-- Reply   as sg_release_reply_e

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

    return SG_RELEASED
end

-- An input of a batch may be scraped again under another lease, but has one
-- charge at most.  Returns whether the charge of that name is to be made, and
-- then the name of the one that it replaces, if any.  batch_heartbeat.lua
-- describes the whole scheme.
local function note_input_charge(credits, charged_inputs, recent_charges, input, name)
    local earlier

    if call('ZSCORE', recent_charges, 'ended') then
        return false
    end

    if call('SETBIT', charged_inputs, input, 1) == 1 then
        earlier = call('ZRANGEBYSCORE', recent_charges, input, input)[1]

        flush_credits()

        if not earlier or (call('HGET', credits, 'used') or 0) + string.match(name, '%d+$')
                          < string.match(earlier, '%d+$') + 0
        then
            return false
        end

        call('ZREM', recent_charges, earlier)
    end

    call('ZADD', recent_charges, input, name)
    call('PEXPIRE', recent_charges, SG_RECEIPT_TTL)
    call('PEXPIRE', charged_inputs, SG_RECEIPT_TTL)

    return true, earlier
end

-- Each charge adds one member or two, so the count may pass over a multiple.
local function reply_for(journal, added)
    local count = journal and call('ZCARD', journal) or 0

    return count >= SG_JOURNAL_BATCH and count % SG_JOURNAL_BATCH < added
        and SG_RELEASED_JOURNAL_DUE or SG_RELEASED
end

local function settle(values, leases, credits, reservations, ...)
    local SG_SETTLE_VALUES, at =
        unpack_from(SG_SETTLE_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)
    local keys, amount, made, earlier = { ... }, charged + 0, true, nil
    local repeat_ends = repeat_end ~= '' and table.remove(keys)
    local repeats = repeat_ends and open_repeats(table.remove(keys), repeat_ends)
    local journal = entry ~= '' and table.remove(keys)
    local ceilings = ceiling_ids ~= '' and table.remove(keys)
    local recent_charges = input >= 0 and table.remove(keys)
    local charged_inputs = input >= 0 and table.remove(keys)

    -- This comes first because it may fail.  If the reservation were gone by
    -- then, the retry would charge nothing.
    free_slots(leases, lease, slots, keys[1], values, at)

    if repeats then
        amount = math.max(amount - repeats.settle(lease, repeat_end), 0)
        charged = digits[amount]
    end

    local name = holder_of(lease, ceiling_ids) .. ' ' .. cost
    local live = call('ZREM', reservations, name) == 1
    local unsettled = live or call('ZREM', reservations, name .. LAPSED) == 1

    -- A lease that was granted without Redis may have no reservation, so a
    -- receipt decides whether this is its first settlement.
    if local_only == 1 and (amount > 0 or journal) then
        unsettled = add_receipt(reservations, lease .. ' settled')
    end

    if unsettled and now >= checked_from * 1000 then
        read_account(credits, day)
        cached[credits] = nil
    end

    if unsettled and input >= 0 and amount > 0 then
        made, earlier = note_input_charge(credits, charged_inputs, recent_charges, input,
                                          input_charge_name(input, charged, ceiling_ids, entry))
    end

    change_credits(credits, live and -cost or 0, 0)

    -- What is left stays the same only if a live reservation is charged in
    -- full.  What is reserved is then too high, which does no harm.
    if not live or not made or earlier or charged ~= cost then
        cached[credits] = nil
    end

    if not unsettled then
        return SG_RELEASED
    end

    if earlier then
        refund_input(credits, ceilings, journal, earlier)
    end

    charge(credits, ceilings, journal, made and amount or 0, ceiling_ids, lease, requests, entry)

    return reply_for(journal, earlier and 2 or 1)
end

-- The charge may have been made in the last period, or may still be on its way.
-- What "used" cannot give back is therefore added as a top-up.
local function refund(values, credits, reservations, ...)
    local SG_REFUND_VALUES = unpack_from(SG_REFUND_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)
    local keys = { ... }
    local journal = entry ~= '' and table.remove(keys)

    if call('EXISTS', credits) == 0 or not add_receipt(reservations, lease .. ' settled') then
        return SG_RELEASED
    end

    local returned = math.min(read_account(credits, day).used, amount)

    if returned > 0 then
        charge(credits, keys[1], journal, -returned, ceiling_ids, lease, '0', entry)
    end

    call('HINCRBY', credits, 'added', digits[amount - returned])
    cached[credits] = nil

    return reply_for(journal, 1)
end
