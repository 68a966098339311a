-- Shows or changes a workspace's credits, for the admin API and the usage.
--
-- Needs   clock.lua, credits.lua
-- Keys    1  credits
--         2  reservations
--         3  the receipt of a top-up, if it has an Idempotency-Key
-- Args    1  the plan's monthly credits
--         2  the billing day
--         3  the operation, and then its own arguments:
--
--            show
--            add CREDITS                     a top-up
--            set STARTS USED ADDED COVERED   overwrites the account
--            forget                          deletes all keys that it is given
--
-- Reply   as sg_balance_e in sg_script_values.h; to "forget", empty

local credits, reservations, receipt = unpack(KEYS)
local monthly, day, operation = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local earlier

if operation == 'forget' then
    call('DEL', unpack(KEYS))
    return {}
end

-- Makes a top-up, unless its receipt exists; it then returns the amount of the
-- earlier top-up.  A receipt is "SINCE AMOUNT", where SINCE is the time of the
-- account's first top-up.  So the receipts of a deleted workspace do not apply
-- to a new one of the same id.
local function add(amount)
    read_account(credits, day, monthly)
    call('HSETNX', credits, 'since', time[1] .. '.' .. time[2])

    local since = call('HGET', credits, 'since') .. ' '
    local stored = receipt and call('GET', receipt) or ''

    if string.sub(stored, 1, #since) == since then
        return string.sub(stored, #since + 1)
    end

    call('HINCRBY', credits, 'added', amount)

    if receipt then
        call('SET', receipt, since .. amount, 'PX', SG_RECEIPT_TTL)
    end
end

-- The figures are those of the running period, unless "starts" is earlier.
local function set(starts, used, added, covered)
    if tonumber(starts) < read_account(credits, day, monthly).starts then
        call('HSET', credits, 'period', starts)
        call('HDEL', credits, 'checked')
    end

    call('HSET', credits, 'used', used, 'added', added, 'monthly', math.max(monthly, covered))
end

if operation == 'set' then
    set(unpack(ARGV, 4))
elseif operation == 'add' then
    earlier = add(ARGV[4])
end

local account = read_balance(credits, reservations, monthly, day)

return {
    [SG_BALANCE_LEFT + 1] = math.max(account.balance, 0),
    [SG_BALANCE_USED + 1] = account.used,
    [SG_BALANCE_RESERVED + 1] = account.reserved,
    [SG_BALANCE_ADDED + 1] = account.added,
    [SG_BALANCE_EARLIER + 1] = tonumber(earlier or 0),
    [SG_BALANCE_COVERED + 1] = account.monthly,
    [SG_BALANCE_STARTS + 1] = account.starts,
    [SG_BALANCE_ENDS + 1] = account.ends,
}
