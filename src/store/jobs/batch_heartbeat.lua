-- Runs before each report of a batch's runner is stored.  It marks the
-- workspace as having a running batch, and refunds charges for inputs that have
-- no record.
--
-- How only records are billed, and once
--
-- An input is charged when its scrape's lease is settled (release.lua).  Its
-- outcome is stored later, when the runner reports the batch's state.  If the
-- runner dies in between, another scrapes the input again under a new lease, so
-- the lease's id cannot prevent a second charge.  Two keys of each batch do:
--
--   charged inputs   A bitmap by the input's index.  A settlement adds a charge
--                    only if it is the one that sets the bit.
--   recent charges   A sorted set, scored by the index, of the charges that may
--                    still have to be refunded; see input_charges.lua.
--
-- Invariant: an input has one charge at most, and its bit is set while it has
-- one.  The bit, the recent charge and the credits always change in one script
-- call, and lie in one shard, so a failover loses all three changes or none.
--
--   1. A settlement that finds a recent charge replaces its amount.  The record
--      comes from the latest attempt, whose price the backend may state anew.
--   2. An input that was charged may still end as an error, as when its answer
--      holds no record.  The state lists these as "unpaid".  Their charges are
--      refunded and their bits set, so that a late settlement is free.
--   3. When the runner has no input in flight, as when it takes a batch over or
--      ends it, the heartbeat also names the inputs that have no outcome.  The
--      customer has nothing for their charges, so these are refunded and their
--      bits cleared.  The next scrape of such an input is charged afresh.
--   4. After the refunds, the recent charges are dropped below the index up to
--      which both the stored and the reported state have all outcomes.  Those
--      charges are final, and the set stays small.  A batch that has deferred
--      inputs may keep that index low for hours.  So its charges above it are
--      dropped too, of each input that has an outcome in both states.
--   5. A dead runner's scrapes may still be running, and be settled after step
--      3.  If the batch goes on, the bit keeps the input to one charge.  If
--      the batch fails or is cancelled, no later heartbeat would refund it.  So
--      the last one adds the member "ended" to the recent charges, and
--      release.lua charges nothing while that is there.  Any other heartbeat
--      removes it: the batch was resumed, or its last report was never stored.
--      A runner therefore reports before it begins an input.
--
-- When the stored state is not the latest
--
-- Refunds go by the reported state alone.  If that comes from a checkpoint and
-- is ahead of the stored one, as after a failover of the tasks' shard, its
-- records keep their charges.  A runner of 0.1.0 reads no checkpoint, and goes
-- back with the stored state.  The charges in between may be final by then.
-- Their bits keep the inputs from being charged again, but if one ends without
-- a record the second time, its charge stands.
--
-- Both keys last for SG_RECEIPT_TTL after the latest heartbeat or charge.  A
-- batch that has failed has no charge without a record left, so it needs
-- neither to be resumed after that.
--
-- Needs   clock.lua, credits.lua, input_charges.lua
-- Keys    1  batch: exists while any batch of the workspace runs, and for a
--            while after; details.lua keeps the slots of their inputs in it
--         2  batches: the numbers of those, scored by when each stops counting
--         3  credits
--         4  the batch's charged inputs
--         5  the batch's recent charges
--         6  ceilings; see charges.lua
--         7  the journal, only if a history is kept
-- Args    1  the batch's number
--         2  for how many ms it counts as running
--         3  the index below which every input's outcome is stored
--         4  1 if the batch now ends as failed, else 0
--         5  the index of the first input that was never begun, or -1 if an
--            input is in flight
--         6  a map of the inputs that have an outcome in both states, or ''
--            unless either has deferred any
--         7  a map of the deferred inputs, or '' if an input is in flight
--         8  the billing day, or 0 if the workspace is not known
--         then the indexes that are unpaid, and the word "open"
--         then, unless one is in flight, the lower indexes that have no outcome
-- Reply   1  the credits that were refunded
--
-- A map has a byte for each six inputs: 64 plus a bit for each, the first in the
-- lowest.

local batch_running, batches, credits, charged_inputs, recent_charges, ceilings, journal =
    unpack(KEYS)
local batch, ttl, stored_below, ends, next_input, stored, deferred, day = unpack(ARGV, 1, 8)
local refunded = 0
local used

-- One batch's report must not cut short the time that another was given.
local function mark_running()
    call('ZREMRANGEBYSCORE', batches, '-inf', digits[now])
    call('ZADD', batches, digits[now + ttl], batch)

    local last = call('ZRANGE', batches, -1, -1, 'WITHSCORES')[2]

    call('PEXPIREAT', batches, last)
    call('SET', batch_running, call('GET', batch_running) or '0', 'PX', digits[last - now])
end

-- A refund never takes "used" below zero, which it could after a new period has
-- begun.  Such a charge stands and keeps its bit, so the input is not charged
-- again.
local function refund_between(first, last, keep_bits)
    for _, name in ipairs(call('ZRANGEBYSCORE', recent_charges, first, last)) do
        local index, amount = string.match(name, '(%d+) (%d+)')

        if refunded + amount <= used then
            call('ZREM', recent_charges, name)
            refund_input(credits, ceilings, journal, name)
            refunded = refunded + amount

            if not keep_bits then
                call('SETBIT', charged_inputs, index, 0)
            end
        end
    end
end

-- Calls "action" with the first and last index of each run of recent charges
-- whose inputs are all in the map.
local function each_run_in(map, action)
    local first, last

    for _, name in ipairs(map ~= '' and call('ZRANGEBYSCORE', recent_charges, 0, 6 * #map - 1) or {}) do
        local text = string.match(name, '^%d+')
        local index = tonumber(text)

        if math.floor(string.byte(map, math.floor(index / 6) + 1) / 2 ^ (index % 6)) % 2 == 1 then
            first, last = first or text, text
        elseif first then
            action(first, last)
            first = nil
        end
    end

    if first then
        action(first, last)
    end
end

local function make_final(first, last)
    call('ZREMRANGEBYSCORE', recent_charges, first, last)
end

local function refund_all()
    local seen, unpaid = {}, true

    for i = 9, #ARGV - 1 do
        local index = ARGV[i]

        if index == 'open' then
            seen, unpaid = {}, false
        elseif not seen[index] then
            seen[index] = true
            refund_between(index, index, unpaid)

            if unpaid then
                call('SETBIT', charged_inputs, index, 1)
            end
        end
    end

    if next_input ~= '-1' then
        refund_between(next_input, '+inf')
    end

    each_run_in(deferred, refund_between)
end

mark_running()

if call('EXISTS', credits) == 0 then
    return { 0 }
end

-- A refund must count in the period that has its day.
if journal and day ~= '0' then
    read_account(credits, tonumber(day))
end

used = tonumber(call('HGET', credits, 'used') or 0)

call('ZREM', recent_charges, 'ended')
refund_all()
make_final('-inf', '(' .. stored_below)
each_run_in(stored, make_final)

if ends == '1' then
    call('ZADD', recent_charges, '+inf', 'ended')
end

call('PEXPIRE', charged_inputs, SG_RECEIPT_TTL)
call('PEXPIRE', recent_charges, SG_RECEIPT_TTL)

flush_credits()

return { refunded }
