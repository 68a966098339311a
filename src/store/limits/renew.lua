-- Renews leases.  A slot or a reservation that Redis does not have is added
-- without checking any limit, since its request is running already.  A
-- workspace whose keys are damaged fails alone, and the others are renewed.
--
-- Only a reservation that went with its workspace is not added again.  Its
-- charge would bring back an account and a history, for a namesake to inherit.
--
-- Needs   clock.lua, credits.lua, charges.lua, slots.lua
-- Keys    four for each workspace: leases, credits, reservations, deleted
-- Args    1  the lease TTL
--         then five for each lease:
--            the position in KEYS of its workspace's last key
--            its id
--            the number of its slots, which may be 0
--            the credits that it reserves, or '' if it is not metered
--            the ids of its key's ceilings, or ''
-- Reply   1, or the last error

local expires, reply, at = now + ARGV[1], 1, 2

local function attempt(action, ...)
    local ok, result = pcall(action, ...)

    if not ok then
        reply = { err = result.err or result }
    end
end

local function renew(leases, credits, reservations, deleted, lease, slots, cost, ceiling_ids)
    local holder = holder_of(lease, ceiling_ids)

    slots = tonumber(slots)

    if slots > 0 then
        add_slots(leases, lease, slots, digits[expires])
    end

    if cost == '' or (call('EXISTS', deleted) == 1
                      and not call('ZSCORE', reservations, holder .. ' ' .. cost))
    then
        return
    end

    -- A reservation that is live again must not also be there as a lapsed one.
    if reserve(credits, reservations, holder, cost, expires) then
        call('ZREM', reservations, holder .. ' ' .. cost .. LAPSED)
    end
end

for last = 4, #KEYS, 4 do
    local leases, credits, reservations, deleted = unpack(KEYS, last - 3, last)

    while at < #ARGV and tonumber(ARGV[at]) == last do
        attempt(renew, leases, credits, reservations, deleted, unpack(ARGV, at + 1, at + 4))
        at = at + 5
    end

    attempt(flush_credits)
    attempt(extend_expiry, leases, expires)
end

return reply
