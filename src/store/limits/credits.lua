-- A workspace's credits, which are kept in two keys.
--
-- "credits" is a hash.  What is left is "monthly" plus "added", minus "used"
-- and "reserved".  Its times are in seconds.
--
--   used       charged in this period
--   reserved   the sum of the live reservations
--   added      by top-ups, with what was carried over from earlier periods;
--              a correction can make it negative until the period ends
--   monthly    what monthly credits cover in this period; see "Top-ups"
--   starts     when this period began
--   ends       when it ends
--   period     the latest start that any gate has given a period
--   checked    the "period" for which "starts" and "ends" were worked out
--   closed     "STARTS ENDS USED MONTHLY ADDED" of the last period, at its end
--
-- "reservations" is a sorted set with three kinds of member:
--
--   LEASE COST          a live reservation, scored by its expiry
--   LEASE COST lapsed   one that has expired, scored by minus the time at which
--                       it was given back
--   LEASE settled       a receipt, scored by minus the time of the charge
--
-- If the key has ceilings, their ids come before COST; see charges.lua.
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
-- Periods.  Only Redis's clock ends a period, and no timer does: the first call
-- that reads the account after "ends" begins the next.  The billing day that
-- comes with a call is used only then, so moving it leaves the running period
-- alone.  A period ends on the first billing day that gives it 28 days or more,
-- so no series of moves brings credits sooner than February does.
--
-- A gate of version 0.1.0 knows only "period".  It resets the count whenever
-- its own clock gives a later start, and "period" then differs from "checked".
-- If that start is in the future, its clock was wrong, and the period goes on.
-- "period" is still not put back, or each call of that gate would reset again.
--
-- Top-ups.  Monthly credits are spent first.  When a period ends, only the part
-- of "used" above "monthly" is taken from "added", and the rest of "added"
-- carries over.  "monthly" is the plan's, which comes with each call.  But if
-- the plan shrinks, it does not fall below what it has paid for or is reserved
-- for, so that top-ups do not pay for that afterwards.
--
-- Needs   clock.lua, calendar.lua

local LAPSED = ' lapsed'

-- To save commands, change_credits() only adds up the changes to one
-- workspace's hash.  They are written when another hash is changed, or any is
-- read.  A script that calls change_credits() or reserve() must end with
-- flush_credits().
local pending_credits, pending_reserved, pending_used = nil, 0, 0

local function flush_credits()
    local credits, reserved, used = pending_credits, pending_reserved, pending_used

    pending_credits, pending_reserved, pending_used = nil, 0, 0

    if reserved ~= 0 then
        call('HINCRBY', credits, 'reserved', string.format('%d', reserved))
    end

    if used ~= 0 then
        call('HINCRBY', credits, 'used', string.format('%d', used))
    end
end

local function change_credits(credits, reserved, used)
    if credits ~= pending_credits then
        flush_credits()
    end

    pending_credits = credits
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

-- The end of a period that starts then.
local function period_end(starts, day)
    return (select(2, billing_month(starts + SG_SHORTEST_PERIOD - 1, day)))
end

-- Takes from the top-ups what the period has spent of them, and resets the
-- count.  Reservations go on into the next period, and what monthly credits had
-- covered of them stays covered.  "monthly" is nil if the plan is not known.
local function close_period(account, monthly)
    local unspent = account.monthly - account.used

    account.added = math.max(account.added + math.min(unspent, 0), 0)
    account.used = 0

    if monthly then
        account.monthly = math.max(monthly, math.min(unspent, account.reserved))
    end
end

-- Moves the account to the period that contains the present, and stores it.
local function update_period(credits, account, period, checked, day, monthly)
    local seconds = math.floor(now / 1000)
    local starts, ends = account.starts, account.ends

    if period and period ~= checked and period <= seconds + SG_CLOCK_DRIFT then
        starts, ends = period, period_end(period, day)
    elseif not starts or starts > seconds + SG_CLOCK_DRIFT then
        starts, ends = billing_month(seconds, day)
    end

    if seconds >= ends then
        call('HSET', credits, 'closed', string.format('%d %d %d %d %d', starts, ends, account.used,
                                                      account.monthly, account.added))
        close_period(account, monthly)
        starts, ends = ends, period_end(ends, day)
    end

    -- The account was not read for a whole period.
    if seconds >= ends then
        starts, ends = billing_month(seconds, day)
    end

    account.starts, account.ends = starts, ends
    period = math.max(period or starts, starts)

    call('HSET', credits, 'used', account.used, 'added', account.added,
         'monthly', account.monthly, 'starts', starts, 'ends', ends,
         'period', period, 'checked', period)
end

-- Returns the fields of the hash as numbers, but for "period" and "checked".
-- If the period has ended, the next is begun first.  Adding 0 parses a number
-- once, where tonumber() does so twice.
local function read_account(credits, day, monthly)
    flush_credits()

    local stored = call('HMGET', credits, 'used', 'reserved', 'added', 'monthly',
                        'starts', 'ends', 'period', 'checked')
    local account = {
        used = (stored[1] or 0) + 0,
        reserved = (stored[2] or 0) + 0,
        added = (stored[3] or 0) + 0,
        monthly = (stored[4] or 0) + 0,
        starts = stored[5] and stored[5] + 0,
        ends = stored[6] and stored[6] + 0,
    }

    if not account.ends or stored[7] ~= stored[8] or now >= account.ends * 1000
        or now < (account.starts - SG_CLOCK_DRIFT) * 1000
    then -- rare
        update_period(credits, account, tonumber(stored[7]), tonumber(stored[8]), day, monthly)
    end

    return account
end

-- Gives back expired reservations, 1,000 at most in one call.  Returns what is
-- still reserved.
local function lapse_reservations(reservations, reserved)
    for _ = 1, 1000 do
        local first = call('ZRANGEBYSCORE', reservations, '1', '+inf',
                           'WITHSCORES', 'LIMIT', '0', '1')

        -- With no live reservation, nothing is reserved, whatever the hash
        -- says.
        if #first == 0 then
            return 0
        end

        if first[2] + 0 > now then
            break
        else -- rare
            reserved = reserved - string.match(first[1], '%d+$')
            add_receipt(reservations, first[1] .. LAPSED)
            call('ZREM', reservations, first[1])
        end
    end

    return reserved
end

-- Brings the account up to date with the time and the plan's monthly credits.
-- Returns it as read_account() does, with the "balance", which is negative if it
-- is overdrawn.
local function read_balance(credits, reservations, monthly, day)
    local account = read_account(credits, day, monthly)
    local reserved = account.reserved

    if reserved ~= 0 then
        reserved = lapse_reservations(reservations, reserved)
    end

    local taken = account.used + reserved
    local covered = math.max(monthly, math.min(account.monthly, taken))

    if reserved ~= account.reserved or covered ~= account.monthly then
        call('HSET', credits, 'reserved', reserved, 'monthly', covered)
        account.reserved, account.monthly = reserved, covered
    end

    account.balance = covered + account.added - taken

    return account
end
