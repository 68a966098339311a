-- A runner has one of the workspace's batches.  An input that was charged, but
-- whose outcome never got into the batch's state, is given back here.
--
-- Needs   clock.lua, credits.lua
-- Keys    one that exists while a batch runs; the credits; the bits of the
--         batch's inputs that are charged; its recent charges, as "INDEX CREDITS"
--         and scored by the index
-- Args    the first key's TTL; the index below which every outcome is stored.  If
--         no input is in flight: the first that was never begun, and the earlier
--         ones that have no outcome
-- Reply   the credits that were given back

local batch, credits, items, recent = unpack(KEYS)
local ttl, stored, next_input = ARGV[1], ARGV[2], #ARGV > 3 and tonumber(ARGV[3])
local open, refund = {}, 0

call('SET', batch, '', 'PX', ttl)
call('ZREMRANGEBYSCORE', recent, '-inf', '(' .. stored)

for i = 4, #ARGV - 1 do
    open[ARGV[i]] = true
end

for _, charge in ipairs(next_input and call('ZRANGE', recent, 0, -1) or {}) do
    local index, amount = string.match(charge, '(%d+) (%d+)')

    if open[index] or tonumber(index) >= next_input then
        call('ZREM', recent, charge)
        call('SETBIT', items, index, 0)
        refund = refund + amount
    end
end

-- A new period may have begun since.
refund = refund > 0 and math.min(refund, call('HGET', credits, 'used') or 0) or 0
book(credits, 0, -refund)
post()

return { refund }
