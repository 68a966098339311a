-- Runs before each report of a batch's runner is stored.  It marks the
-- workspace as having a running batch, and refunds charges for inputs that have
-- no outcome.
--
-- How an input is billed once
--
-- An input is charged when its scrape's lease is settled (release.lua).  Its
-- outcome is stored later, when the runner reports the batch's state.  If the
-- runner dies in between, another scrapes the input again under a new lease, so
-- the lease's id cannot prevent a second charge.  Two keys of each batch do:
--
--   charged inputs   A bitmap by the input's index.  A settlement charges only
--                    if it is the one that sets the bit.
--   recent charges   A sorted set of "INDEX CREDITS", scored by the index: the
--                    charges that may still have to be refunded.
--
-- Invariant: an input's bit is set exactly while one charge for it stands.  The
-- bit, the recent charge and the credits always change in one script call.
--
--   1. Each heartbeat drops the recent charges below the index up to which all
--      outcomes are stored.  Those charges are final, and the set stays small.
--   2. When the runner has no input in flight, as when it takes a batch over or
--      ends it, the heartbeat also names the inputs that have no outcome.  The
--      customer has nothing for their charges, so these are refunded and their
--      bits cleared.  The next scrape of such an input is charged afresh.
--   3. A dead runner's scrapes may still be running, and be settled after that
--      refund.  If the batch goes on, the bit keeps the input to one charge.  If
--      the batch fails or is cancelled, no later heartbeat would refund it.  So
--      the last one adds the member "ended" to the recent charges, and
--      release.lua charges nothing while that is there.
--
-- Needs   clock.lua, credits.lua
-- Keys    1  batch: exists while any batch of the workspace runs
--         2  credits
--         3  the batch's charged inputs
--         4  the batch's recent charges
-- Args    1  the TTL of the first key
--         2  the index below which every input's outcome is stored
--         3  1 if the batch now ends as failed, else 0
--         and only if no input is in flight:
--         4  the index of the first input that was never begun
--         then the lower indexes that have no outcome
-- Reply   1  the credits that were refunded

local batch_running, credits, charged_inputs, recent_charges = unpack(KEYS)
local ttl, stored_below, ends = unpack(ARGV)
local next_input, no_outcome, refund = #ARGV > 4 and tonumber(ARGV[4]), {}, 0

call('SET', batch_running, '', 'PX', ttl)
call('ZREMRANGEBYSCORE', recent_charges, '-inf', '(' .. stored_below)

if not next_input or call('EXISTS', credits) == 0 then
    return { 0 }
end

local used = tonumber(call('HGET', credits, 'used') or 0)

for i = 5, #ARGV - 1 do
    no_outcome[ARGV[i]] = true
end

-- If the report that was to end the batch got lost, the batch goes on, and its
-- inputs must be charged again.
call('ZREM', recent_charges, 'ended')

-- A refund never takes "used" below zero, which it could after a new period has
-- begun.  Such a charge stands and keeps its bit, so the input is not charged
-- again.
for _, charge in ipairs(call('ZRANGE', recent_charges, 0, -1)) do
    local index, amount = string.match(charge, '(%d+) (%d+)')

    if (no_outcome[index] or tonumber(index) >= next_input) and refund + amount <= used then
        call('ZREM', recent_charges, charge)
        call('SETBIT', charged_inputs, index, 0)
        refund = refund + amount
    end
end

if ends == '1' then
    call('ZADD', recent_charges, '+inf', 'ended')
    call('PEXPIRE', recent_charges, SG_RECEIPT_TTL)
end

change_credits(credits, 0, -refund)
flush_credits()

return { refund }
