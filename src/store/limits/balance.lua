-- Shows or changes a workspace's credits, for the admin API and the usage.
--
-- Needs   clock.lua, credits.lua, changes.lua
-- Keys    1  credits
--         2  reservations
--         3  changes
--         4  the receipt of a change, if it has an Idempotency-Key
-- Args    1  the plan's monthly credits
--         2  the billing day
--         3  the operation, and then its own arguments:
--
--            show
--            add LISTED CREDITS                     a top-up, or if negative a correction
--            set LISTED STARTS USED ADDED COVERED   overwrites the account
--            restore ...                            the same, for an import
--            forget                                 deletes its keys, and sets the last
--
--            LISTED is 1 if the gate keeps a history.
--
-- Reply   as sg_balance_e in sg_script_values.h; to "forget", 1 if it must be
--         repeated, and else empty

local credits, reservations, changes, receipt = unpack(KEYS)
local monthly, day, operation = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local earlier, refused

-- For so many ms, renew.lua knows that the workspace was deleted.
local DELETED_FOR = 86400000

-- A long list of requests or jobs (latest.lua) would block Redis if it went at
-- once.  Returns true if it has removed a part of one.
local function shorten_latest()
    for _, order in ipairs(KEYS) do
        local records = string.match(order, '(.*):order$')

        if records and call('ZCARD', order) > 2000 then
            call('HDEL', records, unpack(call('ZRANGE', order, 0, 999)))
            return call('ZREMRANGEBYRANK', order, 0, 999) > 0
        end
    end
end

if operation == 'forget' then
    if shorten_latest() then
        return { 1 }
    end

    call('DEL', unpack(KEYS))
    call('SET', KEYS[#KEYS], '', 'PX', DELETED_FOR)
    return {}
end

local function list(format, ...)
    if ARGV[4] == '1' then
        list_change(changes, string.format(format, ...))
    end
end

-- A receipt is "SINCE WHAT", where SINCE is the time of the account's first
-- top-up.  So the receipts of a deleted workspace do not apply to a new one of
-- the same id.  Returns WHAT, or nil.
local function read_receipt()
    call('HSETNX', credits, 'since', time[1] .. '.' .. time[2])

    local since, what = string.match(receipt and call('GET', receipt) or '', '^(%S+) (.*)')

    return since == call('HGET', credits, 'since') and what or nil
end

local function write_receipt(what)
    if receipt then
        call('SET', receipt, call('HGET', credits, 'since') .. ' ' .. what, 'PX', SG_RECEIPT_TTL)
    end
end

-- A correction that is larger than the top-ups leaves "added" negative, and so
-- takes monthly credits until the period ends.  It may not take what has been
-- used or reserved, which would turn past scrapes into overage.
local function add(text)
    local amount = tonumber(text)
    local left = read_balance(credits, reservations, monthly, day).balance

    earlier = read_receipt()
    refused = not earlier and amount < 0 and left + amount < 0

    if not earlier and not refused then
        call('HINCRBY', credits, 'added', text)
        write_receipt(text)
        list('{"type":"%s","credits":%d}', amount < 0 and 'correction' or 'top_up', amount)
    end
end

-- The figures are those of the running period, unless "starts" is earlier.
local function set(starts, used, added, covered)
    local figures = table.concat({ starts, used, added, covered }, ' ')
    local before = read_account(credits, day, monthly)

    if receipt and read_receipt() == figures then
        return
    end

    if tonumber(starts) < before.starts then
        call('HSET', credits, 'period', starts)
        call('HDEL', credits, 'checked')
    end

    call('HSET', credits, 'used', used, 'added', added, 'monthly', math.max(monthly, covered))
    write_receipt(figures)

    local after = read_account(credits, day, monthly)
    local more_used, more_added = after.used - before.used, after.added - before.added

    -- The history that is imported with the figures explains them.
    if operation == 'restore' and before.used == 0 and before.added == 0 then
        return
    end

    if more_used ~= 0 or more_added ~= 0 then
        list('{"type":"correction","credits":%d,"used":%d,"added":%d}', more_added - more_used,
             more_used, more_added)
    end
end

if operation == 'add' then
    add(ARGV[5])
elseif operation ~= 'show' then
    set(unpack(ARGV, 5))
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
    [SG_BALANCE_REFUSED + 1] = refused and 1 or 0,
}
