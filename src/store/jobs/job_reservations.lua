-- Job reservations.  A job that the backend runs holds slots and reserved
-- credits from its start until it is settled.  Its slots are the leases
-- "JOB-1", "JOB-2" and so on.  Nobody renews them: their TTL covers the job's
-- whole timeout.
--
-- A running batch takes each slot as soon as it is free, so a job would never
-- find enough.  The job may then take its slots on top of the batch's, above
-- the concurrency, with the outcome SG_RESERVATION_WAITS.  No new input is
-- admitted while the workspace is above its limit, so the count falls as inputs
-- end.  The gate polls with "look", and starts the job once the count is within
-- the limit.  The backend thus never has more work than the limit allows.
--
-- Needs   clock.lua, credits.lua, charges.lua
-- Keys    1  leases
--         2  credits
--         3  reservations
--         4  batch: exists while any batch of the workspace runs
--         5  ceilings; see charges.lua
--         6  the journal
-- Args    the operation, and then its own arguments:
--
--           take JOB SLOTS COST CEILING_IDS TTL CONCURRENCY MONTHLY_CREDITS
--                OVERAGE BILLING_DAY CEILING_LIMITS
--           look CONCURRENCY
--           end JOB SLOTS COST CEILING_IDS CHARGE CHANNEL WORKSPACE BILLING_DAY
--               ENTRY
--           forget                    drops all leases that will not end soon
--
--         COST is the credits to reserve, or '' if the job is not metered.
--         To "end", BILLING_DAY may be 0, and ENTRY is '' without a history.
-- Reply   to "take": an outcome, as sg_reservation_e; the slots in use; the
--                    credits left, or SG_UNKNOWN; the end of their period in
--                    seconds; those left to the key, or SG_UNKNOWN
--         to "look": an outcome; the slots in use
--         to "end": the credits that this call has charged
--         to "forget": empty

-- Leases that expire after this time will not end soon.  Their ids tell who
-- holds them.
local LONG_LIVED = now + SG_JOB_LEASE_MIN_TTL

local leases, credits, reservations, batch_running, ceilings, journal = unpack(KEYS)
local operation, job, slots, cost, ceiling_ids = unpack(ARGV)

if operation == 'forget' then
    call('ZREMRANGEBYSCORE', leases, LONG_LIVED, '+inf')
    return {}
end

call('ZREMRANGEBYSCORE', leases, '-inf', now)

local in_use = call('ZCARD', leases)

if operation == 'look' then
    local over_limit = in_use > tonumber(ARGV[2])

    return { over_limit and SG_RESERVATION_WAITS or SG_RESERVATION_TAKEN, in_use }
end

-- Counts the slots that will not be free soon: those of jobs, and API leases
-- with a long time left.
local function count_long_lived()
    local count = 0

    for _, lease in ipairs(call('ZRANGEBYSCORE', leases, LONG_LIVED, '+inf')) do
        if string.find(lease, SG_JOB_LEASE_PREFIX, 1, true) == 1
            or string.find(lease, SG_API_LEASE_PREFIX, 1, true) == 1
        then
            count = count + 1
        end
    end

    return count
end

local function take(ttl, concurrency, monthly, overage, day, ceiling_limits)
    local left, key_left, ends = SG_UNKNOWN, SG_UNKNOWN, 0
    local over_limit = slots ~= '0' and in_use + slots > tonumber(concurrency)

    if cost ~= '' then
        local account = read_balance(credits, reservations, tonumber(monthly), tonumber(day))

        left, ends = math.max(account.balance + overage, 0), account.ends

        if ceiling_ids ~= '' then
            key_left = read_ceilings(ceilings, reservations, account, ceiling_limits, cost + 0)

            if key_left < cost + 0 then
                return { SG_RESERVATION_NO_KEY_CREDITS, in_use, left, ends, key_left }
            end
        end

        if left < cost + 0 then
            return { SG_RESERVATION_NO_CREDITS, in_use, left, ends, key_left }
        end
    end

    -- The job may go above the limit only if a batch runs, and the job will fit
    -- once the batch's inputs have ended.
    if over_limit and (call('EXISTS', batch_running) == 0
                       or count_long_lived() + slots > tonumber(concurrency))
    then
        return { SG_RESERVATION_NO_SLOTS, in_use, left, ends, key_left }
    end

    for i = 1, slots do
        call('ZADD', leases, now + ttl, job .. '-' .. i)
    end

    extend_expiry(leases, now + ttl)

    if cost ~= '' then
        reserve(credits, reservations, holder_of(job, ceiling_ids), cost, now + ttl)
        left = left - cost
    end

    return { over_limit and SG_RESERVATION_WAITS or SG_RESERVATION_TAKEN, in_use + slots, left,
             ends, key_left }
end

-- Frees the job's slots and charges it.  A receipt makes this safe to repeat,
-- and lets it charge even if the reservation lapsed long ago.
local function settle(amount, channel, workspace, day, entry)
    for i = 1, slots do
        call('ZREM', leases, job .. '-' .. i)
    end

    redis.pcall('PUBLISH', channel, workspace)

    if cost == '' then
        return { 0 }
    end

    local name = holder_of(job, ceiling_ids) .. ' ' .. cost

    change_credits(credits, -cost * call('ZREM', reservations, name), 0)

    -- An end that was free, and whose report was lost, must not stop a later charge.
    local receipt = job .. (amount == '0' and ' free' or '') .. ' settled'

    if (amount == '0' and entry == '') or not add_receipt(reservations, receipt) then
        return { 0 }
    end

    if day ~= '0' then
        read_account(credits, tonumber(day))
    end

    -- The request that started the job has been counted.
    charge(credits, ceilings, entry ~= '' and journal, digits[amount + 0], ceiling_ids, job, '0',
           entry)

    return { amount + 0 }
end

local reply

if operation == 'take' then
    reply = take(unpack(ARGV, 6))
else
    reply = settle(unpack(ARGV, 6))
end

flush_credits()

return reply
