-- A workspace's credits, which are kept in two keys.
--
-- "credits" is a hash.  What is left is the plan's monthly credits, which come
-- with each call, plus "added", minus "used" and "reserved".
--
--   period     the start of the billing period, in seconds
--   used       charged in this period
--   reserved   the sum of the live reservations
--   added      by top-ups, with what was carried over from earlier periods
--   monthly    up to this much of "used" was paid by monthly credits
--
-- "reservations" is a sorted set with three kinds of member:
--
--   LEASE COST          a live reservation, scored by its expiry
--   LEASE COST lapsed   one that has expired, scored by minus the time at which
--                       it was given back
--   LEASE settled       a receipt, scored by minus the time of the charge
--
-- Reservations.  The cost is reserved on admission, so parallel requests cannot
-- overspend.  Settling removes the reservation, and charges only if it was
-- there.  So a settlement that is repeated charges nothing.  An expired
-- reservation stops counting in "reserved", but stays as "lapsed", so that a
-- node that was only cut off can still settle it.  A lease that was granted
-- without Redis may have no reservation, and a job's may be long gone.  For
-- these the first charge leaves a receipt, which stops a second.  Lapsed
-- reservations and receipts are kept for SG_RECEIPT_TTL.
--
-- Periods.  No timer resets the count.  Callers send the start of the current
-- period, and the first to send a later one than is stored begins it.
--
-- Top-ups.  Monthly credits are spent first.  When a period ends, only the part
-- of "used" above "monthly" is taken from "added", and the rest of "added"
-- carries over.  If the plan shrinks, "monthly" does not fall below what it had
-- paid for, so that top-ups do not pay for that afterwards.
--
-- Needs   clock.lua

local LAPSED = ' lapsed'

-- To save commands, change_credits() only adds up the changes to one
-- workspace's hash.  They are written when another hash is changed, or any is
-- read.  A script that calls change_credits() or reserve() must end with
-- flush_credits().
local pending_key, pending_reserved, pending_used = nil, 0, 0

local function flush_credits()
    local credits, reserved, used = pending_key, pending_reserved, pending_used

    pending_key, pending_reserved, pending_used = nil, 0, 0

    if reserved ~= 0 then
        call('HINCRBY', credits, 'reserved', digits[reserved])
    end

    if used ~= 0 then
        call('HINCRBY', credits, 'used', digits[used])
    end
end

local function change_credits(credits, reserved, used)
    if credits ~= pending_key then
        flush_credits()
    end

    pending_key = credits
    pending_reserved, pending_used = pending_reserved + reserved, pending_used + used
end

-- Adds a receipt or a lapsed reservation, and drops those that are too old.
-- Returns false if it was there already.
local function add_receipt(reservations, name)
    call('ZREMRANGEBYSCORE', reservations, SG_RECEIPT_TTL - now, 0)

    return call('ZADD', reservations, -now, name) == 1
end

-- Adds a reservation and returns true.  If it exists, only its expiry is moved.
local function reserve(credits, reservations, lease, cost, expires)
    if call('ZADD', reservations, expires, lease .. ' ' .. cost) == 1 then
        change_credits(credits, cost, 0)
        return true
    end
end

-- Begins the period if it is later than the stored one.  Returns "used",
-- "reserved" and "added" as numbers, and "monthly" as Redis gave it.
local function read_account(credits, period)
    flush_credits()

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

-- Gives back expired reservations, 1,000 at most in one call.  Returns the
-- credits that are left; then those used, reserved and added.
local function read_balance(credits, reservations, monthly, period)
    local used, reserved, added, stored_monthly = read_account(credits, period)
    local covered = math.max(monthly, math.min(stored_monthly or 0, used))
    local changed = tonumber(stored_monthly) ~= covered

    for _ = 1, reserved ~= 0 and 1000 or 0 do
        local first = call('ZRANGEBYSCORE', reservations, 1, '+inf',
                           'WITHSCORES', 'LIMIT', 0, 1)
        if #first > 0 and tonumber(first[2]) > now then
            break
        end

        changed = true

        -- With no live reservation, nothing is reserved, whatever the hash
        -- says.
        if #first == 0 then
            reserved = 0
            break
        end

        reserved = reserved - string.match(first[1], '%d+$')
        add_receipt(reservations, first[1] .. LAPSED)
        call('ZREM', reservations, first[1])
    end

    if changed then
        call('HSET', credits, 'reserved', reserved, 'monthly', covered)
    end

    return math.max(monthly + added - used - reserved, 0), used, reserved, added
end
