-- Renews leases, and asserts those that Redis does not know.
--
-- Needs   clock.lua
-- Keys    the workspace's leases
-- Args    lease TTL; lease ids
-- Reply   1

local expires = now + ARGV[1]

for i = 2, #ARGV - 1 do
    redis.call('ZADD', KEYS[1], expires, ARGV[i])
end

keep(KEYS[1], expires)

return 1
