-- Shows a workspace's credits, after a change if there is one.
--
-- Needs   clock.lua, credits.lua
-- Keys    those of credits.lua; and for a top-up, its receipt if it has one
-- Args    monthly credits; the period; then "show"; or "add" and the credits;
--         or "set", the period that these are of, and those used and added;
--         or "forget"
-- Reply   credits left, used, reserved and added; and what the receipt already
--         stood for, or 0

local credits, reservations, receipt = unpack(KEYS)
local monthly, period, operation = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local earlier

if operation == 'forget' then
    call('DEL', credits, reservations)
    return {}
end

-- A receipt names the account's first top-up, and so ends with the account.
local function add(amount)
    account(credits, period)
    call('HSETNX', credits, 'since', time[1] .. '.' .. time[2])

    local since = call('HGET', credits, 'since') .. ' '
    local noted = receipt and call('GET', receipt) or ''

    if string.sub(noted, 1, #since) == since then
        return string.sub(noted, #since + 1)
    end

    call('HINCRBY', credits, 'added', amount)

    if receipt then
        call('SET', receipt, since .. amount, 'PX', SG_RECEIPT_TTL)
    end
end

if operation == 'set' then
    call('HSET', credits, 'monthly', monthly, 'period', ARGV[4],
         'used', ARGV[5], 'added', ARGV[6])
elseif operation == 'add' then
    earlier = add(ARGV[4])
end

local left, used, reserved, added = balance(credits, reservations, monthly, period)

return {
    [SG_BALANCE_LEFT + 1] = left,
    [SG_BALANCE_USED + 1] = used,
    [SG_BALANCE_RESERVED + 1] = reserved,
    [SG_BALANCE_ADDED + 1] = added,
    [SG_BALANCE_EARLIER + 1] = tonumber(earlier or 0),
}
