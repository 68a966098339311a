-- Lists a workspace's leases of every kind, and takes, renews or frees an API
-- lease.
--
-- Needs   clock.lua
-- Keys    1  leases
-- Args    the operation, and then its own arguments:
--
--           list OFFSET COUNT
--           take ID TTL CONCURRENCY
--           renew ID TTL
--           free ID CHANNEL WORKSPACE
--
-- Reply   to "list": the slots in use; then each lease's id and time left
--         to the others: 1 and the id; or 0 if no slot is free, or if there is
--         no such lease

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
    extend_expiry(leases, now + ARGV[3])
end

return { 1, lease }
