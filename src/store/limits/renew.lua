-- Renews leases of one workspace.  A slot or a reservation that Redis does not
-- have is added without checking any limit, since its request is running
-- already.
--
-- Needs   clock.lua, credits.lua, slots.lua
-- Keys    1  leases
--         2  credits
--         3  reservations
-- Args    1  the lease TTL
--         then three for each lease:
--            its id
--            the number of its slots, which may be 0
--            the credits that it reserves, or '' if it is not metered
-- Reply   1

local leases, credits, reservations = unpack(KEYS)
local expires = now + ARGV[1]

for i = 2, #ARGV - 1, 3 do
    local lease, slots, cost = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2]

    if slots > 0 then
        add_slots(leases, lease, slots, digits[expires])
    end

    -- A reservation that is live again must not also be there as a lapsed one.
    if cost ~= '' and reserve(credits, reservations, lease, cost, expires) then
        call('ZREM', reservations, lease .. ' ' .. cost .. LAPSED)
    end
end

flush_credits()
extend_expiry(leases, expires)

return 1
