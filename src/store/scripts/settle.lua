-- Settles a reservation.  Safe to repeat, and to run late.
--
-- Needs   release.lua, credits.lua
-- Keys    those of release.lua, then those of credits.lua
-- Args    those of release.lua; the credits reserved; those to charge; whether
--         a node granted the lease alone; the period that it began in
-- Reply   1

local credits, reservations = KEYS[3], KEYS[4]
local lease, cost, charge, alone, period = ARGV[1], unpack(ARGV, 4)
local name = lease .. ' ' .. cost
local unsettled = redis.call('ZSCORE', reservations, name)

if unsettled then
    redis.call('ZREM', reservations, name)

    if tonumber(unsettled) > 0 and cost ~= '0' then
        redis.call('HINCRBY', credits, 'reserved', '-' .. cost)
    end
end

if alone == '1' and charge ~= '0' then
    unsettled = remember(reservations, redis.call('TIME')[1] * 1000,
                         lease .. ' settled')
end

if unsettled and charge ~= '0' then
    if alone == '1' then
        account(credits, tonumber(period))
    end

    redis.call('HINCRBY', credits, 'used', charge)
end

return 1
