-- Frees a slot.  Safe to repeat, and to run late.
--
-- Keys    the workspace's leases
-- Args    lease id
-- Reply   1 if the lease was there, else 0

return redis.call('ZREM', KEYS[1], ARGV[1])
