-- Reads the next piece of a workspace's history, for an export.  Items are what
-- is stored, and sg_history_piece.h lists them.
--
-- Needs   history.lua
-- Keys    after those of history.lua: credits, ceilings, changes
-- Args    3  the number of the part to go on with, from 0
--         4  the position in that part, or 0
--         5  1 if the workspace is not metered
-- Reply   1  1, or 0 if the journal has more and the call must be repeated
--         2  "PART.POSITION" for the next call, or '' after the last
--         then for each item, the name of its part and its text

local MAX_ITEMS, MAX_BYTES = 200, 65536

local credits, ceilings, changes = unpack(KEYS, #KEYS - 2)
local reply, bytes = { 1, '' }, 0

local function add(part, text)
    if text then
        table.insert(reply, part)
        table.insert(reply, text)
        bytes = bytes + #text
    end
end

-- Each of these adds a few items, and returns the next position; '0' at the end.

local function read_counts()
    local used = call('HGETALL', ceilings)
    local period = call('HGET', ceilings, 'period')
    local account = call('HMGET', credits, 'starts', 'ends', 'used')

    for i = 1, #used, 2 do
        if used[i] ~= 'period' and used[i + 1] ~= '0' and period == account[1] then
            add('ceilings', period .. ' ' .. used[i] .. ' ' .. used[i + 1])
        end
    end

    if ARGV[5] == '1' and kept_days > 0 and account[2] and account[3] ~= '0' then
        add('unmetered', table.concat(account, ' '))
    end

    return '0'
end

-- A whole day at a time, so that its dimensions agree.
local function read_day(from)
    local total = call('ZRANGEBYSCORE', days, day_score('total', from),
                       '(' .. day_score('key', 0), 'LIMIT', 0, 1)[1]
    local day = total and string.match(total, '^%d+') or call('HGET', today, 'day')
    local all = not total and call('HGETALL', today)

    for _, dimension in ipairs(day and DIMENSIONS or {}) do
        local score = day_score(dimension, day)

        add('days', all and day_member(all, day, dimension)
                    or call('ZRANGEBYSCORE', days, score, score)[1])
    end

    return total and digits[day + 1] or '0'
end

-- ZSCAN misses nothing while the set changes.  The items are its members, or
-- their records.
local function scanner(part, set, records)
    return function(cursor)
        local scan, found = call('ZSCAN', set, cursor, 'COUNT', 50), {}

        for i = 1, #scan[2] / 2 do
            found[i] = scan[2][2 * i - 1]
        end

        table.sort(found)

        if records and #found > 0 then
            found = call('HMGET', records, unpack(found))
        end

        for _, text in ipairs(found) do
            add(part, text)
        end

        return scan[1]
    end
end

local parts = { read_counts }
local part, position = ARGV[3] + 1, ARGV[4]

-- A gate that keeps no history still has ceilings.
if kept_days > 0 then
    if not summarize() then
        return { 0 }
    end

    parts = {
        read_counts, read_day, scanner('changes', changes),
        scanner('requests', request_order, requests), scanner('jobs', job_order, jobs),
    }
end

while parts[part] do
    if #reply > 2 * MAX_ITEMS or bytes > MAX_BYTES then
        reply[2] = (part - 1) .. '.' .. position
        break
    end

    position = parts[part](position)
    part = position == '0' and part + 1 or part
end

return reply
