-- What a visit has announced of a workspace, and the events that wait to be sent.
--
-- "events" is a hash of what has been announced:
--
--   day         the last day that is dealt with, in days since 1970
--   period      the start of the last period that is
--   level       SG_CREDITS_FINE, _LOW or _GONE, in the period from "starts" on
--   allowance   the monthly credits, top-ups and overage at the last visit
--   used        the most that a visit has seen used at that level
--   count       how often the level has fallen in that period
--
-- "outbox" is a sorted set of {"type","name","time","data"}, scored by the time,
-- which is in seconds.  The type and the name identify the occurrence.
--
-- Needs   clock.lua, history.lua
-- Keys    those of history.lua, then credits, reservations, events and outbox

local credits, reservations, announced, outbox = unpack(KEYS, 8)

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
