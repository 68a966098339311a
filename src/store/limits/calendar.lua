-- Billing months, with the same arithmetic as core/base/sg_calendar.c.  Times
-- are in seconds since 1970.

-- The days from March of the year 0 to 1970.  Months are counted from that
-- March, which puts each leap day at the end of a year.
local EPOCH_DAY = 719468

-- The first day of the month, in days since 1970.
local function first_day(month)
    local floor = math.floor
    local year = floor(month / 12)

    return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400)
        + floor((153 * (month % 12) + 2) / 5) - EPOCH_DAY
end

-- When that day of the month begins, or its last day if the month is too short.
local function billing_day(month, day)
    return (math.min(first_day(month) + day, first_day(month + 1)) - 1) * 86400
end

-- The start and the end of the billing month that contains the moment.
local function billing_month(moment, day)
    -- Dividing by the mean length of a month is off by one month at most.
    local month = math.floor((moment / 86400 + EPOCH_DAY) / 30.436875) + 1

    while billing_day(month, day) > moment do
        month = month - 1
    end

    return billing_day(month, day), billing_day(month + 1, day)
end
