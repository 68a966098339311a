-- What jobs have of their workspace.  One that the backend runs holds slots and
-- a reservation until it ends.
--
-- Needs   clock.lua, credits.lua
-- Keys    the workspace's leases; those of credits.lua; one that exists while it
--         has a batch running
-- Args    "forget".  Or "look" and the concurrency.  Or "take" or "end"; the job;
--         its slots; the credits reserved, or '' if it is not metered.  Then to
--         take: the TTL, concurrency, monthly credits and period; to end: the
--         charge, the channel and the workspace
-- Reply   to "take": an outcome, as sg_reservation_e; slots in use; credits left or -1;
--         to "look": the first two;
--         to "end": the credits that this call has charged

-- A job's leases have more time left than this.
local LASTING = now + SG_JOB_LEASE_MIN_TTL

local leases, credits, reservations, batch = unpack(KEYS)
local operation, job, slots, cost = unpack(ARGV)

if operation == 'forget' then
    call('ZREMRANGEBYSCORE', leases, LASTING, '+inf')
    return {}
end

call('ZREMRANGEBYSCORE', leases, '-inf', now)

local in_use = call('ZCARD', leases)

if operation == 'look' then
    return { in_use > tonumber(ARGV[2]) and SG_RESERVATION_WAITS or SG_RESERVATION_TAKEN, in_use }
end

-- Those that jobs and the admin API hold, which no batch will give back.
local function lasting_slots()
    local count = 0

    for _, lease in ipairs(call('ZRANGEBYSCORE', leases, LASTING, '+inf')) do
        if string.find(lease, SG_JOB_LEASE_PREFIX, 1, true) == 1
            or string.find(lease, SG_API_LEASE_PREFIX, 1, true) == 1
        then
            count = count + 1
        end
    end

    return count
end

local function take(ttl, concurrency, monthly, period)
    local left = cost == '' and SG_UNKNOWN
        or balance(credits, reservations, monthly, tonumber(period))
    local early = slots ~= '0' and in_use + slots > tonumber(concurrency)

    if cost ~= '' and left < tonumber(cost) then
        return { SG_RESERVATION_NO_CREDITS, in_use, left }
    end

    -- A batch never leaves a slot free.  So the job takes its own on top, and begins
    -- once enough inputs have ended.
    if early and (call('EXISTS', batch) == 0
                  or lasting_slots() + slots > tonumber(concurrency))
    then
        return { SG_RESERVATION_NO_SLOTS, in_use, left }
    end

    for i = 1, slots do
        call('ZADD', leases, now + ttl, job .. '-' .. i)
    end

    keep(leases, now + ttl)

    if cost ~= '' then
        reserve(credits, reservations, job, cost, now + ttl)
        left = left - cost
    end

    return { early and SG_RESERVATION_WAITS or SG_RESERVATION_TAKEN, in_use + slots, left }
end

-- The receipt makes it safe to repeat, however long ago the reservation lapsed.
local function settle(charge, channel, workspace)
    for i = 1, slots do
        call('ZREM', leases, job .. '-' .. i)
    end

    redis.pcall('PUBLISH', channel, workspace)

    if cost == '' then
        return { 0 }
    end

    charge = charge ~= '0' and remember(reservations, job .. ' settled') and charge or 0
    book(credits, -cost * call('ZREM', reservations, job .. ' ' .. cost), charge)

    return { tonumber(charge) }
end

local reply = (operation == 'take' and take or settle)(unpack(ARGV, 5))

post()

return reply
