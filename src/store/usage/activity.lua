-- The log of the workspaces' activity; see sg_activity_log.h.  This script only
-- stores entries and pages, and never looks into one.
--
-- Needs   clock.lua
-- Keys    1  log  a hash with each entry by its number, each page by "p" and its
--                 number, and these counts:
--              first      the oldest entry that is left
--              next       the number that the next entry gets
--              summed     every page has the sums of the entries before this one
--              size       the bytes of all pages
--              growth     the bytes of the entries from "summed" on
--              claim      while a worker compacts: what "summed" will then be,
--              claimed    by how much "growth" will fall,
--              claim_end  and when another worker may take over
-- Args    1  the name of a function in "operations" below
--         then that function's parameters

-- In bytes.  An entry counts for more than its size, which bounds their number.
local ENTRY_COST, MIN_GROWTH, MAX_GROWTH = 1000, 2 ^ 20, 2 ^ 26

local CLAIM_TIME, KEPT = 60000, 2 * 86400000
local REMOVED_AT_ONCE, READ_AT_ONCE = 8, 256

local log = KEYS[1]
local operations = {}

local function counts(...)
    local values = call('HMGET', log, ...)

    for i = 1, #values do
        values[i] = tonumber(values[i]) or 0
    end

    return unpack(values)
end

-- Reply: the head, and the fields of those numbers up to a bound.
local function read(head, prefix, from, before)
    local reply, size = { head }, 0

    for number = from, math.min(before, from + READ_AT_ONCE) - 1 do
        local text = call('HGET', log, prefix .. digits[number]) or ''

        reply[#reply + 1], size = text, size + #text

        if size >= SG_ACTIVITY_CALL_SIZE then
            break
        end
    end

    return reply
end

-- Reply: a claim if the caller is to compact the log, or else 0.
function operations.append(entry, may_claim)
    local first, number, summed, size, growth, claim_end =
        counts('first', 'next', 'summed', 'size', 'growth', 'claim_end')

    -- A new log has higher numbers than a lost one, so its readers start anew.
    if number == 0 then
        number = now * 1000
        first, summed = number, number
        call('HSET', log, 'first', digits[number], 'summed', digits[number])
    end

    if growth < MAX_GROWTH then
        growth = growth + #entry + ENTRY_COST
        call('HSET', log, digits[number], entry, 'next', digits[number + 1], 'growth', digits[growth])
        number = number + 1
    end

    -- Old entries go a few at a time, which lets readers keep ahead.
    if first < summed then
        local old = {}

        for i = 1, math.min(summed - first, REMOVED_AT_ONCE) do
            old[i] = digits[first + i - 1]
        end

        call('HDEL', log, unpack(old))
        call('HSET', log, 'first', digits[first + #old])
    end

    call('PEXPIRE', log, digits[KEPT])

    if growth < math.max(MIN_GROWTH, 2 * size) or now < claim_end or may_claim == '0' then
        return { 0 }
    end

    call('HSET', log, 'claim', digits[number], 'claimed', digits[growth],
        'claim_end', digits[now + CLAIM_TIME])

    return { number }
end

-- Reply: the first entry that the pages may lack, and some pages from that one on.
function operations.read_pages(page, pages)
    return read(counts('summed'), 'p', tonumber(page), tonumber(pages))
end

-- Reply: the number of the next entry to come, and some entries from that one on.
-- It is SG_UNKNOWN alone if the log does not reach back, or forward, to there.
function operations.read_entries(from)
    local first, before = counts('first', 'next')

    from = tonumber(from)

    if from < first or from > before then
        return { SG_UNKNOWN }
    end

    return read(before, '', from, before)
end

-- Takes the texts of pages from "page" on.  "size" is that of all pages if these
-- are the last, and else 0.  Reply: 1, or 0 if the claim is no longer the caller's.
function operations.write_pages(claim, page, size, ...)
    local current, growth, claimed = counts('claim', 'growth', 'claimed')
    local fields = {}

    if tonumber(claim) ~= current then
        return { 0 }
    end

    for i, text in ipairs({ ... }) do
        fields[2 * i - 1], fields[2 * i] = 'p' .. digits[page + i - 1], text
    end

    call('HSET', log, 'claim_end', digits[now + CLAIM_TIME], unpack(fields))

    if size ~= '0' then
        call('HSET', log, 'summed', claim, 'size', size, 'growth', digits[growth - claimed])
        call('HDEL', log, 'claim', 'claimed', 'claim_end')
    end

    return { 1 }
end

return operations[ARGV[1]](unpack(ARGV, 2, #ARGV - 1))
