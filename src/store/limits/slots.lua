-- A lease has one member in the sorted set "leases" for each of its slots:
-- "LEASE", "LEASE-2", "LEASE-3" and so on, all with the same expiry.  So the
-- size of that set is always the number of slots in use.  A lease has
-- SG_MAX_LEASE_SLOTS at most.
--
-- Needs   clock.lua

-- Adds the lease's slots, or moves their expiry.  Returns how many were new.
local function add_slots(leases, lease, slots, expires)
    if slots == 1 then
        return call('ZADD', leases, expires, lease)
    end

    local members = { expires, lease }

    for i = 2, slots do
        members[2 * i - 1], members[2 * i] = expires, lease .. '-' .. digits[i]
    end

    return call('ZADD', leases, unpack(members))
end

-- Returns how many of them were there.  A lease has all its slots or none, so
-- one that was never granted costs one command however many it asked for.
local function remove_slots(leases, lease, slots)
    local removed = call('ZREM', leases, lease)

    if removed == 0 or slots < 2 then
        return removed
    end

    local members = {}

    for i = 2, slots do
        members[i - 1] = lease .. '-' .. digits[i]
    end

    return removed + call('ZREM', leases, unpack(members))
end
