-- Derives a workspace's events from its credits and its history, and keeps them
-- in its outbox until a gate has made tasks of them.  sg_visits.h has the whole
-- scheme.
--
-- "events" is a hash of what has been announced:
--
--   day         the last day that is dealt with, in days since 1970
--   period      the start of the last period that is
--   level       SG_CREDITS_FINE, _LOW or _GONE, in the period from "starts" on
--   allowance   the monthly credits, top-ups and overage at the last visit
--   used        the most that a visit has seen used at that level
--   since       when the first level was announced
--   count       how many have been
--
-- "outbox" is a sorted set of {"type","name","time","data"}, scored by the time,
-- which is in seconds.  The type and the name identify the occurrence.
--
-- Needs   clock.lua, history.lua, credits.lua
-- Keys    those of history.lua, then credits, reservations, events and outbox
-- Args    those of history.lua, then the operation and its own arguments:
--
--           visit MONTHLY_CREDITS OVERAGE BILLING_DAY REFUSED_COST FIRST_DAY
--           sent MEMBER...       removes those from the outbox
--
--         REFUSED_COST is that of a scrape which has just got 402, or 0.  Days
--         before FIRST_DAY are not announced; with 0, no day or period is.
-- Reply   to "visit": 1 if it should be repeated, else 0; the level that has
--                     been announced; then the members of the outbox
--         to "sent": empty

local credits, reservations, announced, outbox = unpack(KEYS, 8)

if ARGV[3] == 'sent' then
    call('ZREM', outbox, unpack(ARGV, 4, #ARGV - 1))
    return {}
end

-- It has never scraped, or has just been deleted.
if call('EXISTS', credits) == 0 then
    return { 0, SG_CREDITS_FINE }
end

local monthly, overage, anniversary = ARGV[4] + 0, ARGV[5] + 0, ARGV[6] + 0
local refused_cost, first_wanted = ARGV[7] + 0, ARGV[8] + 0

local DAY_SECONDS = DAY / 1000

-- What does not fit into the outbox is derived at a later visit.
local room = 16 - call('ZCARD', outbox)

local function read_numbers(key)
    local fields, numbers = call('HGETALL', key), {}

    for i = 1, #fields, 2 do
        numbers[fields[i]] = tonumber(fields[i + 1])
    end

    return numbers
end

local state = read_numbers(announced)

local function note(field, value)
    if state[field] ~= value then
        state[field] = value
        call('HSET', announced, field, digits[value])
    end
end

-- "data" is a list of names, each followed by a number or by false for null.
-- cjson would round large numbers.
local function announce(event_type, name, at, data)
    local members = {}

    for i = 1, #data, 2 do
        table.insert(members, '"' .. data[i] .. '":' .. (data[i + 1] and digits[data[i + 1]] or 'null'))
    end

    room = room - 1
    call('ZADD', outbox, digits[at], string.format('{"type":"%s","name":"%s","time":%d,"data":{%s}}',
                                                   event_type, name, at, table.concat(members, ',')))
end

-- What a period's "used" may reach without overage; false if it is unmetered.
local function limit_of(covered, added)
    return covered < SG_UNMETERED_CREDITS and covered + added
end

local function overage_of(used, limit)
    return limit and math.max(used - limit, 0) or 0
end

local function read_closed_period()
    local starts, ends, used, covered, added =
        string.match(call('HGET', credits, 'closed') or '', '^(%S+) (%S+) (%S+) (%S+) (%S+)')

    return starts and {
        starts = starts + 0, ends = ends + 0, used = used + 0,
        covered = covered + 0, limit = limit_of(covered + 0, added + 0),
    }
end

-- The totals of the past days in that range, each with its "day".
local function read_days(from, to, most)
    local totals = {}

    for i, member in ipairs(call('ZRANGEBYSCORE', days, day_score('total', from),
                                 day_score('total', to), 'LIMIT', 0, most)) do
        totals[i] = parse_sums(member)
        totals[i].day = string.match(member, '^%d+') + 0
    end

    return totals
end

-- The sums from that day to the period's end, or to the present.
local function sum_rest_of(period, from)
    local last, sums = period.ends / DAY_SECONDS - 1, { 0, 0, 0 }
    local totals = read_days(from, last, -1)
    local running = call('HMGET', today, 'day', 'total')

    if running[2] and running[1] + 0 >= from and running[1] + 0 <= last then
        table.insert(totals, parse_sums(running[2]))
    end

    for _, total in ipairs(totals) do
        sums = { sums[1] + total[1], sums[2] + total[2], sums[3] + total[3] }
    end

    return sums
end

local function announce_day(total, periods)
    local begins, beyond = total.day * DAY_SECONDS, 0

    for _, period in ipairs(periods) do
        if begins >= period.starts and begins < period.ends and overage_of(period.used, period.limit) > 0 then
            local used = period.used - sum_rest_of(period, total.day + 1)[2]

            beyond = overage_of(used, period.limit) - overage_of(used - total[2], period.limit)
        end
    end

    announce('day.closed', digits[total.day], begins + DAY_SECONDS, {
        'day', begins, 'requests', total[1], 'credits', total[2], 'bytes', total[3], 'overage', beyond,
    })
end

local function announce_period(period)
    local sums = sum_rest_of(period, period.starts / DAY_SECONDS)

    announce('period.closed', digits[period.starts], period.ends, {
        'period_start', period.starts, 'period_end', period.ends, 'requests', sums[1],
        'credits', period.used, 'bytes', sums[3], 'limit', period.limit,
        'monthly', period.limit and period.covered, 'overage', overage_of(period.used, period.limit),
    })
    note('period', period.starts)
end

-- summarize() stops at each midnight.  A long journal is left to later visits.
local function empty_journal()
    for _ = 1, 31 do
        if summarize() then
            return true
        elseif call('ZCARD', journal) > MAX_MOVED then
            return false
        end
    end
end

-- "periods" are the running one and those that have closed, the latest first.
-- Returns false if there is more to announce.
local function announce_closings(periods)
    local present, due = math.floor(now / DAY), {}

    for i = #periods, 2, -1 do
        if periods[i].starts > (state.period or 0) and periods[i].ends > first_wanted * DAY_SECONDS then
            table.insert(due, periods[i])
        end
    end

    if #due == 0 and (state.day or 0) >= present - 1 then
        return true
    end

    if room <= #due or not empty_journal() then
        return false
    end

    local yesterday = begin_day(today, days, present, kept_days) - 1
    local totals = read_days(state.day and state.day + 1 or first_wanted, yesterday, room - #due)

    for _, total in ipairs(totals) do
        announce_day(total, periods)
    end

    if room == #due then
        note('day', totals[#totals].day)
        return false
    end

    note('day', yesterday)

    for _, period in ipairs(due) do
        announce_period(period)
    end

    return true
end

local function is_low(used, limit)
    return used > 0 and used * 100 >= limit * SG_LOW_PERCENT
end

-- A few credits may be left that pay for no scrape.  They count as gone once a
-- scrape was refused for want of more.
local function level_of(used, limit, cost)
    if is_low(used, limit + overage) and limit + overage - used < math.max(cost, 1) then
        return SG_CREDITS_GONE
    end

    return limit > 0 and is_low(used, limit) and SG_CREDITS_LOW or SG_CREDITS_FINE
end

-- The level that stays announced.  It falls with a new period, with more credits
-- or with a large correction, but not with the refund of a scrape or two.
local function standing_level(period, allowance)
    if state.starts ~= period.starts then
        return SG_CREDITS_FINE
    end

    if allowance > state.allowance or period.used < state.used - period.limit / 10 then
        return math.min(state.level, level_of(math.min(period.used, state.used), period.limit, 0))
    end

    return state.level
end

local function announce_level(event_type, period)
    note('since', state.since or now)
    note('count', (state.count or 0) + 1)

    announce(event_type, digits[state.since] .. ' ' .. digits[state.count], time[1] + 0, {
        'period_start', period.starts, 'period_end', period.ends, 'used', period.used,
        'limit', period.limit, 'remaining', math.max(period.limit - period.used, 0),
        'overage', overage_of(period.used, period.limit), 'overage_limit', overage,
    })
end

-- Only what is charged counts.  Returns false if reservations may yet raise the
-- level.
local function announce_levels(period, account)
    local allowance = monthly + account.added + overage
    local standing = standing_level(period, allowance)
    local level = math.max(standing, level_of(period.used, period.limit, refused_cost))

    if level > standing and room < 2 then
        return false
    end

    if standing < SG_CREDITS_LOW and level >= SG_CREDITS_LOW and period.limit > 0 then
        announce_level('credits.low', period)
    end

    if standing < SG_CREDITS_GONE and level == SG_CREDITS_GONE then
        announce_level('credits.exhausted', period)
    end

    if state.level or level > SG_CREDITS_FINE then
        local goes_on = state.starts == period.starts and standing == state.level

        note('used', math.max(period.used, goes_on and state.used or 0))
        note('starts', period.starts)
        note('allowance', allowance)
        note('level', level)
    end

    return level_of(period.used + account.reserved, period.limit, refused_cost) <= level
end

-- Reading the balance may close a period, which overwrites the one before.
local earlier = read_closed_period()
local account = read_balance(credits, reservations, monthly, anniversary)
local closed = read_closed_period()
local running = {
    starts = account.starts, ends = account.ends, used = account.used,
    limit = limit_of(math.max(monthly, math.min(account.monthly, account.used)), account.added),
}
local periods = { running, closed, earlier and earlier.starts < closed.starts and earlier or nil }
local complete = first_wanted == 0 or announce_closings(periods)

if running.limit and not announce_levels(running, account) then
    complete = false
end

return { complete and 0 or 1, state.level or SG_CREDITS_FINE, unpack(call('ZRANGE', outbox, 0, -1)) }
