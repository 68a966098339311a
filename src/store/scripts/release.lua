-- Frees a slot and tells the nodes that wait for one.  Safe to repeat, and to
-- run late.  On its own it has no reply.
--
-- Keys    the workspace's leases; its line
-- Args    lease id; the channel, or '' if nobody queues; the workspace

if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 and ARGV[2] ~= ''
    and redis.call('EXISTS', KEYS[2]) == 1
then
    redis.pcall('PUBLISH', ARGV[2], ARGV[3])
end
