-- Lists a workspace's leases, and serves those of the admin API.
--
-- Needs   clock.lua
-- Keys    the workspace's leases
-- Args    "list", an offset and how many; or "take", the id, the TTL and the
--         concurrency; or "renew", the id and the TTL; or "free", the id, the
--         channel and the workspace
-- Reply   to "list": the slots in use, then the id and the time left of each;
--         to the others: 1 and the id, or 0 if that cannot be done

local leases, operation, lease = KEYS[1], ARGV[1], ARGV[2]

call('ZREMRANGEBYSCORE', leases, '-inf', now)

if operation == 'list' then
    local reply = call('ZRANGEBYSCORE', leases, '-inf', '+inf',
                       'WITHSCORES', 'LIMIT', ARGV[2], ARGV[3])

    for i = 2, #reply, 2 do
        reply[i] = reply[i] - now
    end

    table.insert(reply, 1, call('ZCARD', leases))

    return reply
end

if operation == 'take' then
    if call('ZCARD', leases) >= tonumber(ARGV[4]) then
        return { 0 }
    end

elseif not call('ZSCORE', leases, lease) then
    return { 0 }
end

if operation == 'free' then
    call('ZREM', leases, lease)
    redis.pcall('PUBLISH', ARGV[3], ARGV[4])
else
    call('ZADD', leases, now + ARGV[3], lease)
    keep(leases, now + ARGV[3])
end

return { 1, lease }
