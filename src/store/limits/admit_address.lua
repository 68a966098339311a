-- Decides about a client address: a block and an offence, then its windows.
--
-- Needs   clock.lua, windows.lua, bounded.lua, set_block.lua
-- Keys    budgets, a hash by name; their names, scored by expiry;
--         those of set_block.lua
-- Args    name of the budget; rates, or ''; name of the block, or '' if none
--         applies; its rate if this is an offence, else ''; its duration, or 0
-- Reply   SG_ADMIT_REPLY; the wait is what is left of the block

local MOST = 100000

local budgets, budget_ends, blocks, changes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local name, rates, block = ARGV[1], ARGV[2], ARGV[3]
local outcome, in_use, left, wait = SG_ADMIT_PASSED, SG_UNKNOWN, SG_UNKNOWN, 0
local report = ''

local function store(budget, charged, expires)
    if expires then
        save(budgets, budget_ends, MOST, budget, charged, expires)
    else
        call('HSET', budgets, budget, charged)
    end
end

-- The last offence allowed blocks the address for "duration", or else until
-- its window resets; that time is then returned.
local function offend(rate, duration)
    local before, charged, expires = charge(call('HGET', budgets, block), rate)
    local limit, length = unpack_from('<dd', rate)
    local count, reset = unpack_from('<dd', before)

    if count + 1 < limit then
        store(block, charged, expires)
        return 0
    end

    call('HDEL', budgets, block)
    call('ZREM', budget_ends, block)

    duration = duration > 0 and duration or count > 0 and reset or length
    impose(blocks, changes, block, now + duration)

    return duration
end

if block ~= '' then
    wait = math.max((call('ZSCORE', blocks, block) or 0) - now, 0)

    if wait > 0 then
        outcome = SG_ADMIT_LOCKED_OUT
        return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY)
    end

    if ARGV[4] ~= '' then
        wait = offend(ARGV[4], tonumber(ARGV[5]))
    end
end

if rates ~= '' then
    local charged, expires

    report, charged, expires = charge(call('HGET', budgets, name), rates)

    if charged then
        store(name, charged, expires)
    else
        outcome = SG_ADMIT_OVER_RATE
    end
end

return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY) .. report
