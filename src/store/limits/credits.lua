-- A workspace's credits: a hash of "period" (its start, in seconds), "used",
-- "reserved", "added" (by top-ups) and "monthly" (how much of "used" is not taken
-- from those, at most), and a sorted
-- set of reservations, "LEASE COST".
--
-- A live reservation is scored by its expiry, and is part of "reserved".  One
-- that expired is given back but stays for a week, as "LEASE COST lapsed" and
-- scored by minus that time, so that a node that was only cut off can still
-- settle it.  Settling removes it, which is what makes a second attempt charge
-- nothing.  A lease that a node granted alone may have no reservation, so
-- settling that leaves a receipt instead.
--
-- Needs   clock.lua

local LAPSED = ' lapsed'

-- Changes of one hash are added up until another is changed, or one is read.
-- A script that makes any ends with post().
local unposted, more_reserved, more_used = nil, 0, 0

local function post()
    local credits, reserved, used = unposted, more_reserved, more_used

    unposted, more_reserved, more_used = nil, 0, 0

    if reserved ~= 0 then
        call('HINCRBY', credits, 'reserved', digits[reserved])
    end

    if used ~= 0 then
        call('HINCRBY', credits, 'used', digits[used])
    end
end

local function book(credits, reserved, used)
    if credits ~= unposted then
        post()
    end

    unposted = credits
    more_reserved, more_used = more_reserved + reserved, more_used + used
end

local function remember(reservations, name)
    call('ZREMRANGEBYSCORE', reservations, SG_RECEIPT_TTL - now, 0)

    return call('ZADD', reservations, -now, name) == 1
end

local function reserve(credits, reservations, lease, cost, expires)
    if call('ZADD', reservations, expires, lease .. ' ' .. cost) == 1 then
        book(credits, cost, 0)
        return true
    end
end

-- Returns the hash as numbers, after beginning the period if that is due.  The
-- monthly credits are spent first; what is left of those added carries over.
local function account(credits, period)
    post()

    local stored = call('HMGET', credits, 'period', 'used', 'reserved',
                        'added', 'monthly')
    local used, added = tonumber(stored[2] or 0), tonumber(stored[4] or 0)

    if period > tonumber(stored[1] or 0) then
        if stored[1] then
            added = math.max(added - math.max(used - (stored[5] or 0), 0), 0)
            used = 0
        end

        call('HSET', credits, 'period', period, 'used', used,
             'added', added)
    end

    return used, tonumber(stored[3] or 0), added, stored[5]
end

-- Gives back what has expired.  Returns the credits that are neither used nor
-- reserved; then those used, reserved and added.
local function balance(credits, reservations, monthly, period)
    local used, reserved, added, seen = account(credits, period)
    local covered = math.max(monthly, math.min(seen or 0, used))
    local changed = tonumber(seen) ~= covered

    for _ = 1, reserved ~= 0 and 1000 or 0 do
        local first = call('ZRANGEBYSCORE', reservations, 1, '+inf',
                           'WITHSCORES', 'LIMIT', 0, 1)
        if #first > 0 and tonumber(first[2]) > now then
            break
        end

        changed = true

        if #first == 0 then
            reserved = 0
            break
        end

        reserved = reserved - string.match(first[1], '%d+$')
        remember(reservations, first[1] .. LAPSED)
        call('ZREM', reservations, first[1])
    end

    if changed then
        call('HSET', credits, 'reserved', reserved, 'monthly', covered)
    end

    return math.max(monthly + added - used - reserved, 0), used, reserved, added
end
