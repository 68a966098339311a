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
-- Reply   to "take": an outcome, as sg_hold_e; slots in use; credits left or -1;
--         to "look": the first two;
--         to "end": the credits that this call has charged

local TAKEN, BUSY, EXHAUSTED, EARLY = 0, 1, 2, 3

-- A job's leases have more time left than this.
local LASTING = now + 300000

local leases, credits, reservations, batch = unpack(KEYS)
local operation, job, slots, cost = unpack(ARGV)

if operation == 'forget' then
    call('ZREMRANGEBYSCORE', leases, LASTING, '+inf')
    return {}
end

call('ZREMRANGEBYSCORE', leases, '-inf', now)

local in_use = call('ZCARD', leases)

if operation == 'look' then
    return { in_use > tonumber(ARGV[2]) and EARLY or TAKEN, in_use }
end

-- Those that jobs and the admin API hold, which no batch will give back.
local function lasting_slots()
    local count = 0

    for _, lease in ipairs(call('ZRANGEBYSCORE', leases, LASTING, '+inf')) do
        count = count + ((string.find(lease, '^j_') or string.find(lease, '^api')) and 1 or 0)
    end

    return count
end

local function take(ttl, concurrency, monthly, period)
    local left = cost == '' and -1 or balance(credits, reservations, monthly, tonumber(period))
    local early = slots ~= '0' and in_use + slots > tonumber(concurrency)

    if cost ~= '' and left < tonumber(cost) then
        return { EXHAUSTED, in_use, left }
    end

    -- A batch never leaves a slot free.  So the job takes its own on top, and begins
    -- once enough inputs have ended.
    if early and (call('EXISTS', batch) == 0
                  or lasting_slots() + slots > tonumber(concurrency))
    then
        return { BUSY, in_use, left }
    end

    for i = 1, slots do
        call('ZADD', leases, now + ttl, job .. '-' .. i)
    end

    keep(leases, now + ttl)

    if cost ~= '' then
        reserve(credits, reservations, job, cost, now + ttl)
        left = left - cost
    end

    return { early and EARLY or TAKEN, in_use + slots, left }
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
