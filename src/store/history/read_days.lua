-- Reads a workspace's sums for a range of days, oldest first, as many as make a
-- short reply.  It writes nothing for an idle workspace, so a pass through all
-- workspaces takes no memory in Redis.
--
-- Needs   history.lua, credits.lua, changes.lua
-- Keys    after those of history.lua: credits, changes
-- Args    3  the dimension
--         4  the first day, or -1 for the start of the last day's period
--         5  the last day, or -1 for today
--         6  the day to go on from, or 0 in the first call
--         7  the billing day
--         8  1 to have the changes of the range too
-- Reply   as sg_days_e in sg_script_values.h

local MAX_DAYS, MAX_BYTES = 100, 65536

local credits, changes = unpack(KEYS, #KEYS - 1)
local dimension, from, to = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local present, resume, bills_on = math.floor(now / DAY), tonumber(ARGV[6]), tonumber(ARGV[7])

-- As update_period() would find it, which also stores it.
local function period_start(day)
    local stored = call('HMGET', credits, 'starts', 'ends')
    local moment, starts, ends = day * 86400, tonumber(stored[1]), tonumber(stored[2])

    if ends and moment >= ends then
        starts, ends = ends, period_end(ends, bills_on)
    end

    if not ends or moment < starts or moment >= ends then
        starts = billing_month(moment, bills_on)
    end

    return math.max(math.floor(starts / 86400), 0)
end

-- Returns false if the reply is full before the last of those days.
local function add_days(reply, first, last)
    local totals = call('ZRANGEBYSCORE', days, day_score('total', first), day_score('total', last),
                        'LIMIT', 0, MAX_DAYS + 1)
    local bytes = 0

    for i, total in ipairs(totals) do
        if i > MAX_DAYS or bytes > MAX_BYTES then
            return false
        end

        local score = day_score(dimension, string.match(total, '^%d+'))
        local names = dimension ~= 'total' and call('ZRANGEBYSCORE', days, score, score)[1] or ''

        table.insert(reply, total)
        table.insert(reply, names)
        bytes = bytes + #names
    end

    return true
end

local function add_today(reply, day)
    local total = call('HGET', today, 'total')

    if total then
        local names = dimension ~= 'total' and day_member(call('HGETALL', today), day, dimension)

        table.insert(reply, day .. ' total\n- ' .. total)
        table.insert(reply, names or '')
    end
end

if not summarize() then
    return { 0 }
end

local running = tonumber(call('HGET', today, 'day'))
local latest = math.max(present, running or 0)

to = to < 0 and latest or to

-- The period may have ended since the first call.
from = from < 0 and period_start(math.min(resume > 0 and resume or to, latest)) or from

local first, last = math.max(from, resume, present - kept_days), math.min(to, latest)
local reply = { 1, from, to, 0, 0 }

if ARGV[8] == '1' then
    local found = changes_between(changes, from * DAY * 1000, (to + 1) * DAY * 1000,
                                  SG_HISTORY_CHANGES)

    reply = { 1, from, to, 0, #found, unpack(found) }
end

if first <= last then
    if not add_days(reply, first, last) then
        reply[SG_DAYS_MORE + 1] = 1
    elseif running and running >= first and running <= last then
        add_today(reply, running)
    end
end

return reply
