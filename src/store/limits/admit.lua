-- The admit operation of multi_op.lua, for a verified caller.  It charges the
-- caller's windows, and then checks the Idempotency-Key, pauses, credits and
-- slots, in that order.
-- The slots and the credits are all taken, or none.  The windows stay
-- charged if a later check refuses the request.
--
-- Needs   clock.lua, windows.lua, credits.lua, charges.lua, slots.lua, wait_list.lua, repeats.lua
-- Values  SG_ADMIT_VALUES in sg_script_values.h, which also lists the keys
-- Reply   SG_ADMIT_REPLY, and then the report of windows.lua.  After that comes
--         the id of a job that the Idempotency-Key has started, if any.

-- Caches that last for one multi-op call.  No other command runs meanwhile and
-- "now" does not move, so they stay right as long as each operation updates or
-- clears the entries that it affects.
--
--   cached[leases]        the slots in use
--   cached[credits]       the account; only "balance", "reserved" and its
--                         period stay right
--   cached[lease]         set if that lease has been granted
--   extended_to[leases]   a time before which that key does not expire
local cached, extended_to = {}, {}

-- Whether a paused host is one of the request's.  "hosts" has their
-- fingerprints in ascending order, so this is a binary search.
local function is_among(paused, hosts)
    local fingerprint = string.sub(redis.sha1hex(paused), 1, SG_HOST_ID_LEN)
    local low, high = 1, #hosts / SG_HOST_ID_LEN

    while low <= high do
        local middle = math.floor((low + high) / 2)
        local last = middle * SG_HOST_ID_LEN
        local found = string.sub(hosts, last - (SG_HOST_ID_LEN - 1), last)

        if found == fingerprint then
            return true
        elseif found < fingerprint then
            low = middle + 1
        else
            high = middle - 1
        end
    end
end

-- The end of the longest pause among the request's hosts, if there is one.  It
-- may be in the past.
local function pause_end(pauses, host, hosts)
    if host ~= '' then
        return call('ZSCORE', pauses, host)
    end

    local paused = call('ZREVRANGEBYSCORE', pauses, '+inf', now, 'WITHSCORES')

    for i = 1, #paused, 2 do
        if is_among(paused[i], hosts) then
            return paused[i + 1]
        end
    end
end

-- Returns whether the slots may be taken, how many the node has to give, and
-- after a grant, the number of its entries in the wait list.
--
-- Slots are kept for the requests that wait ahead on the same node.  Some of
-- those have asked for a lease, and need no more if they have got it.
--
-- One slot is also kept for each entry that is ahead in the wait list.  The
-- node's own place there belongs to its first request.  If that gets its slots,
-- their entries go.  If it is refused, the node joins the list or renews its
-- entries.  The node's later requests come after all other entries.
local function may_take_slots(leases, wait_list, lease, slots, free, queue_policy, earlier, asked)
    local node = string.sub(lease, 1, SG_NODE_ID_LEN)
    local ahead, behind, own = read_wait_list(wait_list, node)

    for serial, count in string.gmatch(asked, '(%-%d+):(%d+)') do
        local other = node .. serial

        cached[other] = cached[other] or call('ZSCORE', leases, other)

        if cached[other] then
            earlier = earlier - count
        end
    end

    free = free - #ahead / SG_WAIT_ENTRY_SIZE

    if earlier > 0 then
        free = free - #(behind or '') / SG_WAIT_ENTRY_SIZE
    end

    local granted, kept = free >= earlier + slots, math.max(earlier, own - slots)

    if granted and kept ~= own then
        write_wait_list(wait_list, ahead, wait_entries(node, kept), behind)
    elseif not granted and earlier == 0 and queue_policy == SG_QUEUE_WAITING then
        write_wait_list(wait_list, ahead, wait_entries(node, slots), behind)
    end

    return granted, free, granted and kept or 0
end

-- A charge that opens no window leaves the key's expiry as it is, so its write
-- can wait.  It is made when another budget is charged, or when the multi-op
-- call ends.  A run of requests by one caller then costs one GET and one SET.
local pending_budget, pending_windows

-- Returns the report of the windows, and nil after it if one of them is spent.
-- "shared" is the workspace's budget, if that is to be charged too.
local function charge_budget(budget, rates, shared, shared_rates)
    if pending_budget and budget ~= pending_budget then
        call('SET', pending_budget, pending_windows, 'KEEPTTL')
        pending_budget = nil
    end

    local report, charged, expires =
        charge_windows(pending_budget and pending_windows or call('GET', budget), rates)

    if shared then
        local shared_report, windows, ends = charge_windows(call('GET', shared), shared_rates)

        report = report .. shared_report

        if not charged or not windows then
            return report
        elseif ends then
            call('SET', shared, windows, 'PXAT', digits[ends])
        else
            call('SET', shared, windows, 'KEEPTTL')
        end
    end

    if expires then
        pending_budget = nil
        call('SET', budget, charged, 'PXAT', digits[expires])
    elseif charged then
        pending_budget, pending_windows = budget, charged
    end

    return report, charged
end

-- Takes the slots if they are free.  Returns whether they were, the slots in
-- use, and the last two results of may_take_slots().
--
-- "held" is what the node itself has in flight.  It is the higher count if Redis
-- has lost its data.
local function take_slots(leases, lease, slots, expires, concurrency, held, wait_list, ...)
    local count = cached[leases]

    if not count then
        count = call('ZCARD', leases)

        if count > 0 then
            count = count - call('ZREMRANGEBYSCORE', leases, '-inf', digits[now])
        end
    end

    local in_use = count > held and count or held
    local granted, spare, entries = in_use + slots <= concurrency, 0, 0

    if wait_list then -- SG_FEATURE_QUEUE
        granted, spare, entries = may_take_slots(leases, wait_list, lease, slots,
                                                 concurrency - in_use, ...)
    end

    if not granted then
        cached[leases] = count
        return false, in_use, spare, entries
    end

    cached[leases] = count + add_slots(leases, lease, slots, digits[expires])

    if count == 0 then
        call('PEXPIREAT', leases, digits[expires])
    elseif extended_to[leases] ~= expires then
        extend_expiry(leases, expires)
        extended_to[leases] = expires
    end

    return true, in_use + slots, spare > slots and spare - slots or 0, entries
end

-- The outcome for an admission that the credits do not cover.  Only runners are
-- told whether they would do without the reservations, so a gate without batches
-- saves that command.
local function refuse_cost(credits, monthly, day, needed, has_batches)
    if not has_batches then
        return SG_ADMIT_NO_CREDITS
    end

    local account = read_account(credits, day, monthly)
    local covered = math.max(monthly, math.min(account.monthly, account.used))

    return covered + account.added - account.used >= needed and SG_ADMIT_CREDITS_RESERVED
        or SG_ADMIT_NO_CREDITS
end

local function admit(values, from)
    local SG_ADMIT_VALUES, at = unpack_from(SG_ADMIT_VALUES_FORMAT, values, from)
    local SG_QUEUE_VALUES, SG_CREDIT_VALUES, SG_OTHER_VALUES
    local wait_list, credits, reservations, shared_budget, records, pauses

    if wait_list_key > 0 then -- SG_FEATURE_QUEUE
        SG_QUEUE_VALUES, at = unpack_from(SG_QUEUE_VALUES_FORMAT, values, at)
        wait_list = KEYS[wait_list_key]
    end

    if credits_key > 0 then -- SG_FEATURE_CREDITS
        SG_CREDIT_VALUES, at = unpack_from(SG_CREDIT_VALUES_FORMAT, values, at)
        credits, reservations = KEYS[credits_key], KEYS[reservations_key]
    end

    if at <= #values then
        SG_OTHER_VALUES, at = unpack_from(SG_OTHER_VALUES_FORMAT, values, at)
        shared_budget, records, pauses = KEYS[windows_key], KEYS[repeats_key], KEYS[pauses_key]
    end

    local outcome, in_use, left, wait = SG_ADMIT_PASSED, SG_UNKNOWN, SG_UNKNOWN, 0
    local added, resets_at, spare, entries, batch_slots = 0, 0, 0, 0, 0
    local report, charged, key_left, key_unreserved = '', true, SG_UNKNOWN, nil
    local by_key, key_wait, waived, repeats, job = SG_ADMIT_PASSED, 0, 0, nil, nil

    if now > deadline then
        return redis.error_reply(LATE)
    end

    if rates ~= '' then
        report, charged = charge_budget(KEYS[budget_key], rates, shared_budget, workspace_rates)
    end

    if charged and records then -- rare
        repeats = open_repeats(records, KEYS[repeat_ends_key])
        by_key, key_wait, job = repeats.check(repeat_claim, reservations)

        if by_key == SG_ADMIT_FREE_REPEAT then
            waived = tonumber(repeats.found.price)
            cost = math.max(cost - waived, 0)
            reserved = digits[cost]
        end
    end

    if charged and credits then -- SG_FEATURE_CREDITS
        local account = cached[credits] or read_balance(credits, reservations, monthly, day)

        cached[credits], added, resets_at = account, account.added, account.ends
        left = math.max(account.balance + overage, 0)

        if ceiling_ids ~= '' then -- rare
            key_left, key_unreserved =
                read_ceilings(KEYS[ceilings_key], reservations, account, ceiling_limits, cost)
        end
    end

    if charged and pauses then -- rare
        wait = math.max((pause_end(pauses, host, string.sub(values, at)) or 0) - now, 0)
    end

    if not charged then
        outcome = SG_ADMIT_OVER_RATE
    elseif by_key ~= SG_ADMIT_PASSED and by_key ~= SG_ADMIT_FREE_REPEAT then
        outcome, wait, report = by_key, key_wait or 0, report .. (job or '')
    elseif wait > 0 then
        outcome = SG_ADMIT_PAUSED
    elseif key_unreserved and key_unreserved < cost then
        outcome = SG_ADMIT_NO_KEY_CREDITS
    elseif credits and left < cost then -- rare
        outcome = refuse_cost(credits, monthly, day, cost - overage, KEYS[batch_key])
    elseif key_unreserved and key_left < cost then
        outcome = SG_ADMIT_KEY_CREDITS_RESERVED
    elseif slots > 0 then
        local granted

        granted, in_use, spare, entries =
            take_slots(KEYS[leases_key], lease, slots, now + ttl, concurrency, held,
                       wait_list, queue_policy, earlier, asked)

        if not granted then
            local running = KEYS[batch_key] and call('GET', KEYS[batch_key])

            -- A gate of 0.1.0 stores no number there.
            outcome = running and SG_ADMIT_NO_SLOT_IN_BATCH or SG_ADMIT_NO_SLOT
            batch_slots = running and (tonumber(running) or concurrency) or 0
        end
    end

    if outcome == SG_ADMIT_PASSED and credits and reserved ~= '' then -- SG_FEATURE_CREDITS
        local account, holder = cached[credits], holder_of(lease, ceiling_ids)

        reserve(credits, reservations, holder, reserved, digits[now + ttl])
        account.balance, account.reserved = account.balance - cost, account.reserved + cost
        left = left - cost

        if repeats then
            repeats.begin(repeat_claim, lease, holder .. ' ' .. reserved)
            outcome = by_key
        end
    end

    if outcome ~= SG_ADMIT_PASSED or wait_list or key_unreserved then
        return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY) .. report
    elseif credits then
        outcome = SG_ADMIT_PASSED_PRICED
        return pack(SG_PRICED_REPLY_FORMAT, SG_PRICED_REPLY) .. report
    end

    outcome = SG_ADMIT_PASSED_SHORT

    return pack(SG_SHORT_REPLY_FORMAT, SG_SHORT_REPLY) .. report
end
