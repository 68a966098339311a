-- A workspace's credits: a hash of "period" (its start, in seconds), "used",
-- "reserved", "added" (by top-ups) and "monthly" (how much of "used" is not taken
-- from those, at most), and a sorted
-- set of reservations, "LEASE COST".
--
-- A live reservation is scored by its expiry, and is part of "reserved".  One
-- that expired is given back but stays, scored by minus that time, so that a
-- node that was only cut off can still settle it.  Settling removes it, which
-- is what makes a second attempt charge nothing.  A lease that a node granted
-- alone may have no reservation, so settling that leaves a receipt instead.

local REMEMBERED = 7 * 24 * 3600 * 1000

local function remember(reservations, moment, name)
    redis.call('ZREMRANGEBYSCORE', reservations, REMEMBERED - moment, 0)
    local added = redis.call('ZADD', reservations, -moment, name)
    redis.call('PEXPIRE', reservations, REMEMBERED)

    return added == 1
end

local function reserve(credits, reservations, lease, cost, expires)
    local name = lease .. ' ' .. cost

    if tonumber(redis.call('ZSCORE', reservations, name) or 0) <= 0 then
        redis.call('HINCRBY', credits, 'reserved', cost)
    end

    redis.call('ZADD', reservations, expires, name)
    redis.call('PEXPIRE', reservations, REMEMBERED)
end

-- Returns the hash as numbers, after beginning the period if that is due.  The
-- monthly credits are spent first; what is left of those added carries over.
local function account(credits, period)
    local stored = redis.call('HMGET', credits, 'period', 'used', 'reserved',
                              'added', 'monthly')
    local used, added = tonumber(stored[2] or 0), tonumber(stored[4] or 0)

    if period > tonumber(stored[1] or 0) then
        if stored[1] then
            added = math.max(added - math.max(used - (stored[5] or 0), 0), 0)
            used = 0
        end

        redis.call('HSET', credits, 'period', period, 'used', used,
                   'added', added)
    end

    return used, tonumber(stored[3] or 0), added, stored[5]
end

-- Gives back what has expired.  Returns the credits that are neither used nor
-- reserved; then those used, reserved and added.
local function balance(credits, reservations, monthly, period, moment)
    local used, reserved, added, seen = account(credits, period)
    local covered = math.max(monthly, math.min(seen or 0, used))
    local changed = tonumber(seen) ~= covered

    for _ = 1, reserved ~= 0 and 1000 or 0 do
        local first = redis.call('ZRANGEBYSCORE', reservations, 1, '+inf',
                                 'WITHSCORES', 'LIMIT', 0, 1)
        if #first > 0 and tonumber(first[2]) > moment then
            break
        end

        changed = true

        if #first == 0 then
            reserved = 0
            break
        end

        reserved = reserved - string.match(first[1], '%d+$')
        remember(reservations, moment, first[1])
    end

    if changed then
        redis.call('HSET', credits, 'reserved', reserved, 'monthly', covered)
    end

    return math.max(monthly + added - used - reserved, 0), used, reserved, added
end
