-- A lease has one member in the sorted set "leases" for each of its slots:
-- "LEASE", "LEASE-2", "LEASE-3" and so on, all with the same expiry.  So the
-- size of that set is always the number of slots in use.  A lease has
-- SG_MAX_LEASE_SLOTS at most.
--
-- Needs   clock.lua

-- Adds the lease's slots, or moves their expiry.  Returns how many were new.
local function add_slots(leases, lease, slots, expires)
    local added = call('ZADD', leases, expires, lease)

    for i = 2, slots do
        added = added + call('ZADD', leases, expires, lease .. '-' .. digits[i])
    end

    return added
end

-- Returns how many of them were there.
local function remove_slots(leases, lease, slots)
    local removed = call('ZREM', leases, lease)

    for i = 2, slots do
        removed = removed + call('ZREM', leases, lease .. '-' .. digits[i])
    end

    return removed
end
