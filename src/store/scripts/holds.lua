-- What jobs have of their workspace.  One that the backend runs holds slots and
-- a reservation until it ends.
--
-- Needs   clock.lua, credits.lua
-- Keys    the workspace's leases; those of credits.lua; one that exists while it
--         has a batch running
-- Args    "batch" and for how long.  Or "take" or "end"; the job; its slots; the
--         credits reserved, or '' if it is not metered.  Then to take: the TTL,
--         concurrency, monthly credits and period; to end: the charge, the
--         channel and the workspace
-- Reply   to "take": an outcome, as sg_hold_e; slots in use; credits left or -1;
--         to "end": the credits that this call has charged

local TAKEN, BUSY, EXHAUSTED = 0, 1, 2

local leases, credits, reservations, batch = unpack(KEYS)
local operation, job, slots, cost = unpack(ARGV)

if operation == 'batch' then
    call('SET', batch, '', 'PX', ARGV[2])
    return {}
end

local function take(ttl, concurrency, monthly, period)
    local left = cost == '' and -1 or balance(credits, reservations, monthly, tonumber(period))

    call('ZREMRANGEBYSCORE', leases, '-inf', now)

    local in_use = call('ZCARD', leases)

    if cost ~= '' and left < tonumber(cost) then
        return { EXHAUSTED, in_use, left }
    end

    if slots ~= '0' and in_use + slots > tonumber(concurrency) then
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

    return { TAKEN, in_use + slots, left }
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
