-- A runner has one of the workspace's batches.  An input that was charged, but
-- whose outcome never got into the batch's state, is given back here.
--
-- Needs   clock.lua, credits.lua
-- Keys    one that exists while a batch runs; the credits; the bits of the
--         batch's inputs that are charged; its recent charges, as "INDEX CREDITS"
--         and scored by the index, and "ended" once no more are to be made
-- Args    the first key's TTL; the index below which every outcome is stored;
--         whether it ends.  If no input is in flight: the first that was never
--         begun, and the earlier ones that have no outcome
-- Reply   the credits that were given back

local batch, credits, items, recent = unpack(KEYS)
local ttl, stored, ends = unpack(ARGV)
local next_input, open, refund = #ARGV > 4 and tonumber(ARGV[4]), {}, 0

call('SET', batch, '', 'PX', ttl)
call('ZREMRANGEBYSCORE', recent, '-inf', '(' .. stored)

local used = next_input and call('EXISTS', credits) == 1
    and tonumber(call('HGET', credits, 'used') or 0)

if not used then
    return { 0 }
end

for i = 5, #ARGV - 1 do
    open[ARGV[i]] = true
end

-- The batch goes on after all if its end was lost.
call('ZREM', recent, 'ended')

-- What an earlier period has paid stays paid, and is not charged again.
for _, charge in ipairs(call('ZRANGE', recent, 0, -1)) do
    local index, amount = string.match(charge, '(%d+) (%d+)')

    if (open[index] or tonumber(index) >= next_input) and refund + amount <= used then
        call('ZREM', recent, charge)
        call('SETBIT', items, index, 0)
        refund = refund + amount
    end
end

-- A dead runner's scrapes may still be running.
if ends == '1' then
    call('ZADD', recent, '+inf', 'ended')
    call('PEXPIRE', recent, SG_RECEIPT_TTL)
end

book(credits, 0, -refund)
post()

return { refund }
