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
-- Needs   clock.lua, credits.lua
-- Keys    1  leases
--         2  credits
--         3  reservations
--         4  batch: exists while any batch of the workspace runs
-- Args    the operation, and then its own arguments:
--
--           take JOB SLOTS COST TTL CONCURRENCY MONTHLY_CREDITS BILLING_DAY
--           look CONCURRENCY
--           end JOB SLOTS COST CHARGE CHANNEL WORKSPACE
--           forget                    drops all leases that will not end soon
--
--         COST is the credits to reserve, or '' if the job is not metered.
-- Reply   to "take": an outcome, as sg_reservation_e; the slots in use; the
--                    credits left, or SG_UNKNOWN; if they are too few, the end
--                    of their period in seconds
--         to "look": an outcome; the slots in use
--         to "end": the credits that this call has charged
--         to "forget": empty

-- Leases that expire after this time will not end soon.  Their ids tell who
-- holds them.
local LONG_LIVED = now + SG_JOB_LEASE_MIN_TTL

local leases, credits, reservations, batch_running = unpack(KEYS)
local operation, job, slots, cost = unpack(ARGV)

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

local function take(ttl, concurrency, monthly, day)
    local left = SG_UNKNOWN
    local over_limit = slots ~= '0' and in_use + slots > tonumber(concurrency)

    if cost ~= '' then
        local account = read_balance(credits, reservations, tonumber(monthly), tonumber(day))

        left = account.left

        if left < tonumber(cost) then
            return { SG_RESERVATION_NO_CREDITS, in_use, left, account.ends }
        end
    end

    -- The job may go above the limit only if a batch runs, and the job will fit
    -- once the batch's inputs have ended.
    if over_limit and (call('EXISTS', batch_running) == 0
                       or count_long_lived() + slots > tonumber(concurrency))
    then
        return { SG_RESERVATION_NO_SLOTS, in_use, left }
    end

    for i = 1, slots do
        call('ZADD', leases, now + ttl, job .. '-' .. i)
    end

    extend_expiry(leases, now + ttl)

    if cost ~= '' then
        reserve(credits, reservations, job, cost, now + ttl)
        left = left - cost
    end

    return { over_limit and SG_RESERVATION_WAITS or SG_RESERVATION_TAKEN, in_use + slots, left }
end

-- Frees the job's slots and charges it.  A receipt makes this safe to repeat,
-- and lets it charge even if the reservation lapsed long ago.
local function settle(charge, channel, workspace)
    for i = 1, slots do
        call('ZREM', leases, job .. '-' .. i)
    end

    redis.pcall('PUBLISH', channel, workspace)

    if cost == '' then
        return { 0 }
    end

    if charge == '0' or not add_receipt(reservations, job .. ' settled') then
        charge = 0
    end

    change_credits(credits, -cost * call('ZREM', reservations, job .. ' ' .. cost), charge)

    return { tonumber(charge) }
end

local reply

if operation == 'take' then
    reply = take(unpack(ARGV, 5))
else
    reply = settle(unpack(ARGV, 5))
end

flush_credits()

return reply
