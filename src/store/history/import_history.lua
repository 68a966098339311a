-- Stores a piece of an exported history, which the gate has checked.  Each item
-- replaces what has its day, id or time, so nothing doubles if it comes again.
--
-- Needs   history.lua, changes.lua
-- Keys    after those of history.lua: credits, ceilings, changes
-- Args    then for each item, the name of its part and its text
-- Reply   1  1, or 0 if the journal has more and the call must be repeated

local credits, ceilings, changes = unpack(KEYS, #KEYS - 2)
local parts, latest = {}, { requests = {}, jobs = {} }

local function store_today(day, dimension, text)
    if dimension == 'total' then
        call('DEL', today)
        call('HSET', today, 'day', day, 'total', string.match(text, '\n%- (.*)'))
        return
    end

    local fields = {}

    for name, sums in string.gmatch(text, '\n([^\n]+) (%S+ %S+ %S+)') do
        table.insert(fields, dimension .. ' ' .. name)
        table.insert(fields, sums)
    end

    call('HINCRBY', today, dimension, call('HSET', today, unpack(fields)))
end

-- A day's total comes first, and ends all that was stored of that day.
function parts.days(text)
    local day, dimension = string.match(text, '^(%d+) (%l+)')
    local running = begin_day(today, days, math.floor(now / DAY), kept_days)

    day = tonumber(day)

    if day == running then
        store_today(day, dimension, text)
    elseif day < running and day >= running - kept_days then
        for _, other in ipairs(dimension == 'total' and DIMENSIONS or {}) do
            call('ZREMRANGEBYSCORE', days, day_score(other, day), day_score(other, day))
        end

        store_day(days, day, dimension, text)
    end
end

function parts.changes(text)
    local at, json = string.match(text, '^(%d+) (.*)')

    call('ZREMRANGEBYSCORE', changes, at, at)
    list_change(changes, json, at)
end

function parts.requests(text)
    local at, id = string.match(text, '^(%d+)\t.-\t.-\t(.-)\t')

    table.insert(latest.requests, { time = at, id = id, text = text })
end

function parts.jobs(text)
    local at, id = string.match(text, '^(%d+)\t' .. string.rep('.-\t', 11) .. '(.-)\t')

    table.insert(latest.jobs, { time = at, id = id, text = text })
end

-- The credits are imported first, so this is the period that they are in.
function parts.ceilings(text)
    local period, id, used = string.match(text, '^(%d+) (%x+) (%d+)')
    local starts = call('HGET', credits, 'starts')

    if starts and starts ~= period then
        return
    end

    if call('HGET', ceilings, 'period') ~= period then
        call('DEL', ceilings)
    end

    call('HSET', ceilings, 'period', period, id, used)
end

function parts.unmetered(text)
    local starts, ends, used = string.match(text, '^(%d+) (%d+) (%d+)')

    if now >= starts * 1000 and now < ends * 1000 then
        call('HSET', credits, 'starts', starts, 'ends', ends, 'period', starts, 'checked', starts,
             'used', used)
    end
end

local function replace(_, member)
    return member.text
end

if kept_days > 0 and not summarize() then
    return { 0 }
end

for i = 3, #ARGV - 2, 2 do
    parts[ARGV[i]](ARGV[i + 1])
end

update_latest(requests, request_order, latest.requests, 'id', replace, kept_requests)
update_latest(jobs, job_order, latest.jobs, 'id', replace, kept_requests)

return { 1 }
