-- Decides about a client address.  It refuses an address that is blocked.
-- Otherwise it counts an offence, if this is one, and then charges the
-- address's windows.
--
-- Needs   clock.lua, windows.lua, bounded.lua, set_block.lua
-- Keys    1  budgets: a hash of windows by name.  An address's offences are a
--            budget too, under the name of the block that they lead to
--         2  the names of those budgets, scored by expiry
--         3  blocks; see set_block.lua
--         4  the changes of blocks
-- Args    1  the name of the budget to charge
--         2  its rates, or '' to charge none
--         3  the name of the block that applies, or '', which ends the arguments
--         4  the rate of offences that leads to it, or '' if this is no offence
--         5  its duration, or 0 for the rest of the offences' window
-- Reply   SG_ADMIT_REPLY, whose "wait" is what is left of the block; then the
--         report of windows.lua, if the windows were looked at

local MAX_BUDGETS = 100000

local budgets, budget_ends, blocks, changes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local name, rates, block = ARGV[1], ARGV[2], ARGV[3]
local outcome, in_use, left, wait = SG_ADMIT_PASSED, SG_UNKNOWN, SG_UNKNOWN, 0
local added, key_left, resets_at, spare, entries, report = 0, SG_UNKNOWN, 0, 0, 0, ''
local waived, batch_slots = 0, 0

local function store_budget(budget, charged, expires)
    if expires then
        put_bounded(budgets, budget_ends, MAX_BUDGETS, budget, charged, expires)
    else
        call('HSET', budgets, budget, charged)
    end
end

-- Counts an offence.  If that reaches the limit, it blocks the address and
-- resets the count.  Returns the duration of the new block, or 0.
local function count_offence(rate, duration)
    local before, charged, expires = charge_windows(call('HGET', budgets, block), rate)
    local limit, length = unpack_from('<dd', rate)
    local count, reset = unpack_from('<dd', before)

    if count + 1 < limit then
        store_budget(block, charged, expires)
        return 0
    end

    call('HDEL', budgets, block)
    call('ZREM', budget_ends, block)

    if duration <= 0 then
        duration = count > 0 and reset or length
    end

    set_block(blocks, changes, block, now + duration)

    return duration
end

if block ~= '' then
    wait = math.max((call('ZSCORE', blocks, block) or 0) - now, 0)

    if wait > 0 then
        outcome = SG_ADMIT_LOCKED_OUT
        return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY)
    end

    if ARGV[4] ~= '' then
        wait = count_offence(ARGV[4], tonumber(ARGV[5]))
    end
end

if rates ~= '' then
    local charged, expires

    report, charged, expires = charge_windows(call('HGET', budgets, name), rates)

    if charged then
        store_budget(name, charged, expires)
    else
        outcome = SG_ADMIT_OVER_RATE
    end
end

return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY) .. report
