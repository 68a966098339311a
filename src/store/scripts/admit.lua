-- Admits a verified caller: its windows, then a slot of its workspace.
--
-- Needs   clock.lua, windows.lua
-- Keys    the caller's budget; the workspace's leases, scored by expiry
-- Args    rates, or ''; lease id, or ''; concurrency; slots that the node
--         itself holds; lease TTL
-- Reply   outcome; slots in use or -1; count and time left of each window

local PASSED, SPENT, BUSY = 0, 1, 2

local budget, leases = KEYS[1], KEYS[2]
local rates, lease = ARGV[1], ARGV[2]
local reply = { PASSED, -1 }

if rates ~= '' then
    local charged, expires = charge(redis.call('GET', budget), rates, reply)
    if not charged then
        reply[1] = SPENT
        return reply
    end
    redis.call('SET', budget, charged, 'PX', expires - now)
end

if lease ~= '' then
    redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)

    -- A Redis that has lost its data knows less than the node does.
    local in_use = math.max(redis.call('ZCARD', leases), tonumber(ARGV[4]))

    if in_use < tonumber(ARGV[3]) then
        redis.call('ZADD', leases, now + ARGV[5], lease)
        keep(leases, now + ARGV[5])
        in_use = in_use + 1
    else
        reply[1] = BUSY
    end

    reply[2] = in_use
end

return reply
