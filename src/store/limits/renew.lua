-- Renews leases.  A slot or a reservation that Redis does not have is added
-- without checking any limit, since its request is running already.
--
-- Needs   clock.lua, credits.lua, slots.lua
-- Keys    three for each workspace: leases, credits, reservations
-- Args    1  the lease TTL
--         then four for each lease:
--            the position in KEYS of its workspace's last key
--            its id
--            the number of its slots, which may be 0
--            the credits that it reserves, or '' if it is not metered
-- Reply   1

local expires = now + ARGV[1]

for i = 2, #ARGV - 1, 4 do
    local last = tonumber(ARGV[i])
    local leases, credits, reservations = unpack(KEYS, last - 2, last)
    local lease, slots, cost = ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]

    if slots > 0 then
        add_slots(leases, lease, slots, digits[expires])
    end

    -- A reservation that is live again must not also be there as a lapsed one.
    if cost ~= '' and reserve(credits, reservations, lease, cost, expires) then
        call('ZREM', reservations, lease .. ' ' .. cost .. LAPSED)
    end
end

flush_credits()

for i = 1, #KEYS, 3 do
    extend_expiry(KEYS[i], expires)
end

return 1
