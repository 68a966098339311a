-- A workspace's top-ups, corrections and plan changes.  They are a sorted set of
-- "TIME JSON", scored by that TIME, which is in microseconds.  The JSON is an
-- object with a "type".
--
-- Needs   clock.lua

-- "at" is nil for the present.  The same change at the same time is listed once.
local function list_change(changes, json, at)
    at = at or string.format('%s%06d', time[1], time[2])

    call('ZADD', changes, at, at .. ' ' .. json)
    call('ZREMRANGEBYRANK', changes, 0, -1 - SG_HISTORY_CHANGES)
end

-- The latest members from that time on and before the other, newest first.
local function changes_between(changes, from, before, limit)
    return call('ZREVRANGEBYSCORE', changes, string.format('(%d', before),
                string.format('%d', from), 'LIMIT', 0, limit)
end
