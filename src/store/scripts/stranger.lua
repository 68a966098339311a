-- Admits a caller without a valid key: the lockout, then the address's windows.
--
-- Needs   clock.lua, windows.lua, addresses.lua
-- Keys    those of addresses.lua
-- Args    name of the budget; rates, or ''; name of the lockout, or '' if it
--         does not apply; its rate if the request failed a key, else '';
--         its duration, or 0
-- Reply   outcome; time left of the lockout; count and time left of each window

local PASSED, SPENT, LOCKED = 0, 1, 3

local name, rates, lockout = ARGV[1], ARGV[2], ARGV[3]
local reply = { PASSED, 0 }

if lockout ~= '' then
    local left = (redis.call('ZSCORE', blocks, lockout) or 0) - now
    if left > 0 then
        return { LOCKED, left }
    end

    if ARGV[4] ~= '' then
        reply[2] = offend(lockout, ARGV[4], tonumber(ARGV[5]))
    end
end

if rates ~= '' then
    local charged, expires = charge(redis.call('HGET', budgets, name), rates,
                                    reply)
    if charged then
        save_budget(name, charged, expires)
    else
        reply[1] = SPENT
    end
end

return reply
