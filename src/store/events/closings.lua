-- Announces the days and the periods that have ended.
--
-- Needs   clock.lua, history.lua, outbox.lua

local DAY_SECONDS = DAY / 1000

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
local function announce_closings(periods, first_wanted)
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
