-- The release, settle and refund operations of multi_op.lua.  The first two
-- free a lease's slots and tell the nodes that wait for one.  Settle also turns
-- the lease's reservation into a charge.  All are safe to repeat, and to run
-- late.
--
-- Needs   clock.lua, credits.lua, charges.lua, input_charges.lua, slots.lua, admit.lua
-- Values  SG_RELEASE_VALUES, SG_SETTLE_VALUES or SG_REFUND_VALUES in
--         sg_script_values.h, which also list the keys
-- Reply   as sg_release_reply_e

-- Returns its reply, and the lease's id.  sg_release.c sends a plain ZREM in
-- place of a release that has one slot and no wait list, if that would
-- begin a call.
local function release(values, from)
    local SG_RELEASE_VALUES, at = unpack_from(SG_RELEASE_VALUES_FORMAT, values, from)
    local leases, wait_list = KEYS[leases_key], KEYS[wait_list_key]
    local freed = remove_slots(leases, lease, slots)

    if cached[leases] then
        cached[leases] = cached[leases] - freed
    end

    if freed > 0 and wait_list and call('EXISTS', wait_list) == 1 then
        local SG_NOTIFY_VALUES = unpack_from(SG_NOTIFY_VALUES_FORMAT, values, at)

        redis.pcall('PUBLISH', channel, workspace)
    end

    return SG_RELEASED, lease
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

local function settle(values, from)
    local SG_SETTLE_VALUES, at = unpack_from(SG_SETTLE_VALUES_FORMAT, values, from)
    local SG_SPECIAL_VALUES

    if is_special == 1 then
        SG_SPECIAL_VALUES, at = unpack_from(SG_SPECIAL_VALUES_FORMAT, values, at)
    else
        ceiling_ids = ''
    end

    local credits, reservations = KEYS[credits_key], KEYS[reservations_key]
    local ceilings, journal = KEYS[ceilings_key], KEYS[journal_key]
    local amount, made, earlier = charged + 0, true, nil

    -- This comes first because it may fail.  If the reservation were gone by
    -- then, the retry would charge nothing.
    local _, lease = release(values, at)

    if is_special == 1 and KEYS[repeats_key] then -- rare
        local repeats = open_repeats(KEYS[repeats_key], KEYS[repeat_ends_key])
        local spared, waived = repeats.settle(lease, repeat_end)

        amount = math.max(amount - spared, 0)
        charged = digits[amount]

        -- A gate that got no reply to the admission does not know that less
        -- than the cost was reserved.
        if waived and not call('ZSCORE', reservations, holder_of(lease, ceiling_ids) .. ' ' .. cost) then
            cost = digits[math.max(cost - waived, 0)]
        end
    end

    local name = holder_of(lease, ceiling_ids) .. ' ' .. cost
    local live = call('ZREM', reservations, name) == 1
    local unsettled = live or call('ZREM', reservations, name .. LAPSED) == 1

    -- A lease that was granted without Redis may have no reservation, so a
    -- receipt decides whether this is its first settlement.
    if local_only == 1 and (amount > 0 or journal) then -- rare
        unsettled = add_receipt(reservations, lease .. ' settled')
    end

    if unsettled and now >= checked_from * 1000 then -- rare
        read_account(credits, day)
        cached[credits] = nil
    end

    if unsettled and is_special == 1 and KEYS[charged_key] and amount > 0 then -- rare
        made, earlier = note_input_charge(credits, KEYS[charged_key], KEYS[recent_key], input,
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

    if earlier then -- rare
        refund_input(credits, ceilings, journal, earlier)
    end

    charge(credits, ceilings, journal, made and charged or '0', ceiling_ids, lease, requests, entry)

    return reply_for(journal, earlier and 2 or 1)
end

-- The charge may have been made in the last period, or may still be on its way.
-- What "used" cannot give back is therefore added as a top-up.
local function refund(values, from)
    local SG_REFUND_VALUES = unpack_from(SG_REFUND_VALUES_FORMAT, values, from)
    local credits, reservations = KEYS[credits_key], KEYS[reservations_key]
    local journal = KEYS[journal_key]

    if call('EXISTS', credits) == 0 or not add_receipt(reservations, lease .. ' settled') then
        return SG_RELEASED
    end

    local returned = math.min(read_account(credits, day).used, amount)

    if returned > 0 then
        charge(credits, KEYS[ceilings_key], journal, digits[-returned], ceiling_ids, lease, '0',
               entry)
    end

    call('HINCRBY', credits, 'added', digits[amount - returned])
    cached[credits] = nil

    return reply_for(journal, 1)
end
