-- Frees a slot and settles its reservation.  Safe to repeat, and to run late.
--
-- Needs   credits.lua
-- Keys    the workspace's leases; those of credits.lua
-- Args    lease id; the credits reserved; those to charge; whether a node
--         granted the lease alone
-- Reply   1

local leases, credits, reservations = unpack(KEYS)
local lease, cost, charge, alone = unpack(ARGV)
local name = lease .. ' ' .. cost

redis.call('ZREM', leases, lease)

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
    redis.call('HINCRBY', credits, 'used', charge)
end

return 1
