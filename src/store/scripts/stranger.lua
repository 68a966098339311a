-- Decides about a client address: a block and an offence, then its windows.
--
-- Needs   clock.lua, windows.lua, bounded.lua, impose.lua
-- Keys    budgets, a hash by name; their names, scored by expiry;
--         those of impose.lua
-- Args    name of the budget; rates, or ''; name of the block, or '' if none
--         applies; its rate if this is an offence, else ''; its duration, or 0
-- Reply   as admit.lua; the wait is what is left of the block

local PASSED, SPENT, BLOCKED = 0, 1, 3
local MOST = 100000

local budgets, budget_ends, blocks, changes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local name, rates, block = ARGV[1], ARGV[2], ARGV[3]
local reply = { PASSED, -1, -1, 0 }

-- The last offence allowed blocks the address for "duration", or else until
-- its window resets; that time is then returned.
local function offend(rate, duration)
    local window = {}
    local charged, expires = charge(redis.call('HGET', budgets, block), rate,
                                    window)

    if charged and window[1] < tonumber(string.match(rate, '%d+')) then
        save(budgets, budget_ends, MOST, block, charged, expires)
        return 0
    end

    redis.call('HDEL', budgets, block)
    redis.call('ZREM', budget_ends, block)

    duration = duration > 0 and duration or window[2]
    impose(blocks, changes, block, now + duration)

    return duration
end

if block ~= '' then
    local left = (redis.call('ZSCORE', blocks, block) or 0) - now
    if left > 0 then
        return { BLOCKED, -1, -1, left }
    end

    if ARGV[4] ~= '' then
        reply[4] = offend(ARGV[4], tonumber(ARGV[5]))
    end
end

if rates ~= '' then
    local charged, expires = charge(redis.call('HGET', budgets, name), rates,
                                    reply)
    if charged then
        save(budgets, budget_ends, MOST, name, charged, expires)
    else
        reply[1] = SPENT
    end
end

return reply
