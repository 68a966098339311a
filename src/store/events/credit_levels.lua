-- Announces that a workspace's credits are low, or gone.  A period has its
-- "used" and its "limit", and the "overage" that its plan allows.
--
-- Needs   clock.lua, outbox.lua

local function is_low(used, limit)
    return used > 0 and used * 100 >= limit * SG_LOW_PERCENT
end

-- A few credits may be left that pay for no scrape.  They count as gone once a
-- scrape was refused for want of more.
local function level_of(used, period, cost)
    local limit, overage = period.limit, period.overage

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
        return math.min(state.level, level_of(math.min(period.used, state.used), period, 0))
    end

    return state.level
end

-- The name has no time in it, so it is the same if Redis has lost its state.
local function announce_level(event_type, period, allowance)
    local name = string.format('%d %d %d', period.starts, allowance, state.count or 0)

    announce(event_type, name, time[1] + 0, {
        'period_start', period.starts, 'period_end', period.ends, 'used', period.used,
        'limit', period.limit, 'remaining', math.max(period.limit - period.used, 0),
        'overage', overage_of(period.used, period.limit), 'overage_limit', period.overage,
    })
end

-- Only what is charged counts.  Returns false if reservations may yet raise the
-- level.
local function announce_levels(period, account, monthly, refused_cost)
    local allowance = monthly + account.added + period.overage
    local standing = standing_level(period, allowance)
    local level = math.max(standing, level_of(period.used, period, refused_cost))

    if level > standing and room < 2 then
        return false
    end

    -- A level that has fallen may be reached again, even at the same allowance.
    if state.level and state.starts ~= period.starts then
        note('count', 0)
    elseif standing < (state.level or SG_CREDITS_FINE) then
        note('count', (state.count or 0) + 1)
    end

    if standing < SG_CREDITS_LOW and level >= SG_CREDITS_LOW and period.limit > 0 then
        announce_level('credits.low', period, allowance)
    end

    if standing < SG_CREDITS_GONE and level == SG_CREDITS_GONE then
        announce_level('credits.exhausted', period, allowance)
    end

    if state.level or level > SG_CREDITS_FINE then
        local goes_on = state.starts == period.starts and standing == state.level

        note('used', math.max(period.used, goes_on and state.used or 0))
        note('starts', period.starts)
        note('allowance', allowance)
        note('level', level)
    end

    return level_of(period.used + account.reserved, period, refused_cost) <= level
end
