-- Renews leases, and asserts those that Redis does not know.
--
-- Needs   clock.lua, credits.lua
-- Keys    the workspace's leases; those of credits.lua
-- Args    lease TTL; then for each lease its id, whether it is a slot, and the
--         credits that it reserves, or ''
-- Reply   1

local expires = now + ARGV[1]

for i = 2, #ARGV - 1, 3 do
    if ARGV[i + 1] == '1' then
        call('ZADD', KEYS[1], expires, ARGV[i])
    end

    if ARGV[i + 2] ~= '' and reserve(KEYS[2], KEYS[3], ARGV[i], ARGV[i + 2], expires) then
        call('ZREM', KEYS[3], ARGV[i] .. ' ' .. ARGV[i + 2] .. LAPSED)
    end
end

post()
keep(KEYS[1], expires)

return 1
