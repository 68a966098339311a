-- The activity of workspaces; see sg_activity.h.  The arithmetic is that of
-- core/shm/sg_activity_table.c.
--
-- Adding only changes records and marks them as due.  The rankings are brought
-- up to date when they are read, so they cost little while nobody looks.
--
-- Needs   clock.lua
-- Keys    1  records: a hash by id.  Each has the day and five minutes, as PERIOD
--         2  the same ids, scored by when each must be ranked again: at once
--            after an addition, and else when its oldest counts stop counting
--         3  six rankings: by trouble, requests and credits, over the last
--            minutes and then over the day.  A score is a count negated, so
--            that the largest come first and equal ones are in the order of ids
-- Args    1  the name of a function in "operations" below
--         2  the gate's time in seconds, by which the usage tallies go too
--         then that function's parameters

local PERIOD, PERIOD_SIZE = '<I4ddd', 28 -- number, requests, troubled, credits
local MINUTES, DAY = SG_ACTIVITY_MINUTES, 86400
local EMPTY = string.rep('\0', (1 + MINUTES) * PERIOD_SIZE)
local MAX_RECORDS, RANKED_AT_ONCE, SWEPT_AT_ONCE = 200000, 200, 50

local records, due, rankings = KEYS[1], KEYS[2], { unpack(KEYS, 3) }
local seconds = tonumber(ARGV[2])
local today = math.floor(seconds / DAY)
local first_minute = math.floor(seconds / 60) - (MINUTES - 1)
local operations = {}

local function append(list, one, two)
    local n = #list

    list[n + 1], list[n + 2] = one, two
end

local function call_with(list, command, key)
    if #list > 0 then
        call(command, key, unpack(list))
    end
end

-- The keys expire together, so that no ranking outlasts its records.
local function keep()
    for _, key in ipairs(KEYS) do
        call('PEXPIREAT', key, digits[now + 2 * DAY * 1000])
    end
end

-- Returns the record with the counts added to the period at that place.
local function add_to(record, place, number, step, requests, troubled, credits)
    local at = place * PERIOD_SIZE
    local stored, r, t, c = unpack_from(PERIOD, record, at + 1)

    if stored == number + step then
        return record
    elseif stored ~= number then
        r, t, c = 0, 0, 0
    end

    return string.sub(record, 1, at)
        .. pack(PERIOD, number, r + requests, t + troubled, c + credits)
        .. string.sub(record, at + PERIOD_SIZE + 1)
end

-- Both return the requests, the troubled ones, the credits, and the time at
-- which those next fall, or math.huge.
local function sum_minutes(record)
    local requests, troubled, credits, oldest = 0, 0, 0, math.huge

    for place = 1, MINUTES do
        local number, r, t, c = unpack_from(PERIOD, record, place * PERIOD_SIZE + 1)

        if number >= first_minute then
            requests, troubled, credits = requests + r, troubled + t, credits + c
            oldest = math.min(oldest, number)
        end
    end

    return requests, troubled, credits, (oldest + MINUTES) * 60
end

local function sum_day(record)
    local number, r, t, c = unpack_from(PERIOD, record)

    if number < today then
        return 0, 0, 0, math.huge
    end

    return r, t, c, (number + 1) * DAY
end

local sums = { [0] = sum_minutes, sum_day } -- by sg_activity_over_e

-- Ranks some of the records that were due by that time, and removes those that
-- have nothing left to tell.  Returns how many it took.
local function rank_due(until_time, limit)
    local ids = call('ZRANGEBYSCORE', due, '-inf', until_time, 'LIMIT', 0, limit)

    if #ids == 0 then
        return 0
    end

    local scored, unscored = { {}, {}, {}, {}, {}, {} }, { {}, {}, {}, {}, {}, {} }
    local later, ended = {}, {}

    local function score(ranking, id, count)
        if count > 0 then
            append(scored[ranking], digits[-count], id)
        else
            append(unscored[ranking], id)
        end
    end

    for i, record in ipairs(call('HMGET', records, unpack(ids))) do
        local id, next_time = ids[i], math.huge

        for over = 0, 1 do
            local requests, troubled, credits, falls = sums[over](record or EMPTY)

            score(3 * over + 1, id, troubled * SG_ACTIVITY_ONE_IN > requests and troubled or 0)
            score(3 * over + 2, id, requests)
            score(3 * over + 3, id, credits)
            next_time = math.min(next_time, falls)
        end

        if next_time < math.huge then
            append(later, digits[next_time], id)
        else
            append(ended, id)
        end
    end

    for i, ranking in ipairs(rankings) do
        call_with(scored[i], 'ZADD', ranking)
        call_with(unscored[i], 'ZREM', ranking)
    end

    call_with(later, 'ZADD', due)
    call_with(ended, 'ZREM', due)
    call_with(ended, 'HDEL', records)

    return #ids
end

-- Takes "ID MINUTE REQUESTS TROUBLED CREDITS " once or more, also for one id.
function operations.add(text)
    local ids, additions = {}, {}

    for id, minute, r, t, c in string.gmatch(text, '(%S+) (%d+) (%d+) (%d+) (%d+) ') do
        append(ids, id)
        append(additions, { tonumber(minute), tonumber(r), tonumber(t), tonumber(c) })
    end

    local room = MAX_RECORDS - call('ZCARD', due)
    local changed, fields, marks = {}, {}, {}

    for i, stored in ipairs(call('HMGET', records, unpack(ids))) do
        local id, minute, r, t, c = ids[i], unpack(additions[i])
        local record = changed[id] or stored

        if not record and room > 0 then
            record, room = EMPTY, room - 1
        end

        if record then
            record = add_to(record, 0, math.floor(minute * 60 / DAY), 1, r, t, c)
            changed[id] = add_to(record, 1 + minute % MINUTES, minute, MINUTES, r, t, c)

            append(fields, id, changed[id])
            append(marks, ARGV[2], id)
        end
    end

    if #fields > 0 then
        call('HSET', records, unpack(fields))
        call('ZADD', due, 'LT', unpack(marks))
    end

    -- While nobody looks, this is what removes old records.
    rank_due(seconds - DAY, SWEPT_AT_ONCE)
    keep()

    return {}
end

-- Reply: as sg_activity_rank() describes it.  "part" is in lower case.
function operations.rank(over, sort, part, offset, wanted)
    local ranked = rank_due(seconds, RANKED_AT_ONCE)
    local position = tonumber(offset)

    if ranked > 0 then
        keep()
    end

    if ranked == RANKED_AT_ONCE then
        return { position }
    end

    local span = part == '' and tonumber(wanted) or SG_IDS_AT_ONCE
    local ids = call('ZRANGE', rankings[3 * over + sort + 1], position, position + span - 1)
    local reply = { #ids < span and SG_UNKNOWN or position + span }

    for i, id in ipairs(ids) do
        if string.find(string.lower(id), part, 1, true) then
            append(reply, id, position + i - 1)

            if #reply > 2 * wanted then
                reply[1] = position + i
                break
            end
        end
    end

    return reply
end

-- Takes ids.  Reply: the requests, the troubled ones and the credits of each.
function operations.read(over, ...)
    local reply = {}

    for i, record in ipairs(call('HMGET', records, ...)) do
        reply[3 * i - 2], reply[3 * i - 1], reply[3 * i] = sums[tonumber(over)](record or EMPTY)
    end

    return reply
end

function operations.forget(id)
    call('HDEL', records, id)

    for i = 2, #KEYS do
        call('ZREM', KEYS[i], id)
    end

    return {}
end

return operations[ARGV[1]](unpack(ARGV, 3, #ARGV - 1))
