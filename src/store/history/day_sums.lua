-- A workspace's sums for each day, in UTC by Redis's clock.  Days are numbered
-- from 1970.  Sums are "REQUESTS CREDITS BYTES".
--
-- A day has a total, and sums by key, by outcome and by domain, which are its
-- dimensions.  A dimension keeps only its largest names.  What the total has
-- beyond those is "the rest", which readers work out.  So however many names are
-- dropped, each dimension adds up to the total.
--
-- "today" is a hash for the latest day that has any:
--
--   day              its number
--   total            its sums
--   DIMENSION NAME   those of one name
--   DIMENSION        how many names that has
--
-- "days" is a sorted set for the days before.  A member is "DAY DIMENSION", and
-- then a line "NAME SUMS" for each name, largest first.  The total is a
-- dimension with the one name "-".  The score is day_score().
--
-- Needs   clock.lua

local DAY = 86400000
local DIMENSIONS = { 'total', 'key', 'outcome', 'domain' }

-- The names of each dimension that a day keeps once it is over.
local KEPT_NAMES = { key = SG_HISTORY_KEYS, outcome = 100, domain = SG_HISTORY_DOMAINS }

-- While it runs, a dimension with more names than this is cut to half as many,
-- which leaves a name that comes late room to grow.
local MAX_NAMES = 2 * SG_HISTORY_KEYS

local function day_score(dimension, day)
    for i, name in ipairs(DIMENSIONS) do
        if name == dimension then
            return i * 1000000 + day
        end
    end
end

local function parse_sums(text)
    local requests, credits, bytes = string.match(text or '0 0 0', '(%S+) (%S+) (%S+)$')

    return { requests + 0, credits + 0, bytes + 0 }
end

-- The requests and the credits are mostly alike, so "digits" has them already.
local function format_sums(sums)
    return digits[sums[1]] .. ' ' .. digits[sums[2]] .. string.format(' %d', sums[3])
end

-- One dimension of "today" as a member of "days", or nil if it has no names.
-- "all" is what HGETALL gives.  Names of one size are in their own order, so that
-- every reader gets the same list.  To be quick, this sorts without a function,
-- and tells the dimensions' fields apart by their first letter.
local function day_member(all, day, dimension)
    local byte, match = string.byte, string.match
    local letter, kept = byte(dimension), KEPT_NAMES[dimension]
    local sizes, fields_of, sums_of = {}, {}, {}

    for i = 1, #all, 2 do
        local field = all[i]

        if byte(field) == letter and field ~= dimension and field ~= 'day' then
            local count, amount = match(all[i + 1], '^(%d+) (%S+)')
            local size = amount + 1 - 1 / (count + 1)
            local fields = fields_of[size]

            if fields then
                fields[#fields + 1] = field
            else
                sizes[#sizes + 1], fields_of[size] = size, { field }
            end

            sums_of[field] = all[i + 1]
        elseif field == 'total' and dimension == 'total' then
            return day .. ' total\n- ' .. all[i + 1]
        end
    end

    local lines = { day .. ' ' .. dimension }

    table.sort(sizes)

    for i = #sizes, 1, -1 do
        local fields = fields_of[sizes[i]]

        if #lines > kept then
            break
        elseif #fields > 1 then
            table.sort(fields)
        end

        for j = 1, math.min(#fields, kept + 1 - #lines) do
            lines[#lines + 1] = string.sub(fields[j], #dimension + 2) .. ' ' .. sums_of[fields[j]]
        end
    end

    return #lines > 1 and table.concat(lines, '\n') or nil
end

local function store_day(days, day, dimension, member)
    local score = day_score(dimension, day)

    call('ZREMRANGEBYSCORE', days, score, score)
    call('ZADD', days, score, member)
end

-- Moves today's sums to "days" if they are of a day before that one, and drops
-- the days that are too old.  Returns the day that "today" is then for, which is
-- a later one if the clock has been set back.
local function begin_day(today, days, day, kept_days)
    local running = tonumber(call('HGET', today, 'day'))

    if running and running >= day then
        return running
    end

    if running then -- rare
        local all = call('HGETALL', today)

        for _, dimension in ipairs(DIMENSIONS) do
            local member = day_member(all, running, dimension)

            if member then
                store_day(days, running, dimension, member)
            end

            call('ZREMRANGEBYSCORE', days, day_score(dimension, 0),
                 day_score(dimension, day - kept_days - 1))
        end

        call('DEL', today)
    end

    call('HSET', today, 'day', day)

    return day
end

-- With a new name in each request this runs often, so it sorts only the sizes
-- that occur, as plain numbers.
local function drop_smallest(today, dimension)
    local all, byte = call('HGETALL', today), string.byte
    local letter, sizes, fields_of, by_sums, count = byte(dimension), {}, {}, {}, 0

    for i = 1, #all, 2 do
        local field = all[i]

        if byte(field) == letter and field ~= dimension and field ~= 'day' then
            local fields = by_sums[all[i + 1]]

            if not fields then
                local requests, credits = string.match(all[i + 1], '^(%S+) (%S+)')
                local size = credits + requests / (requests + 1)

                if not fields_of[size] then
                    sizes[#sizes + 1], fields_of[size] = size, { n = 0 }
                end

                fields = fields_of[size]
                by_sums[all[i + 1]] = fields
            end

            count, fields.n = count + 1, fields.n + 1
            fields[fields.n] = field
        end
    end

    table.sort(sizes)

    local dropped, excess, n = {}, count - MAX_NAMES / 2, 0

    for _, size in ipairs(sizes) do
        local fields = fields_of[size]

        for i = 1, math.min(fields.n, excess - n) do
            n = n + 1
            dropped[n] = fields[i]
        end
    end

    if n > 0 then
        call('HDEL', today, unpack(dropped))
    end

    call('HSET', today, dimension, count - n)
end

-- "changes" has the sums of each dimension by name; 1,000 at most in all.  The
-- total's name is empty.
local function add_to_today(today, changes)
    local fields, sums_of, dimension_of, written, added, n = {}, {}, {}, {}, {}, 0

    for dimension, by_name in pairs(changes) do
        local prefix = dimension == 'total' and dimension or dimension .. ' '

        for name, sums in pairs(by_name) do
            n = n + 1
            fields[n], sums_of[n], dimension_of[n] = prefix .. name, sums, dimension
        end
    end

    local stored = call('HMGET', today, unpack(fields))

    for i = 1, n do
        local sums, dimension = sums_of[i], dimension_of[i]

        if stored[i] then
            local before = parse_sums(stored[i])

            sums = { sums[1] + before[1], sums[2] + before[2], sums[3] + before[3] }
        elseif dimension ~= 'total' then
            added[dimension] = (added[dimension] or 0) + 1
        end

        written[2 * i - 1], written[2 * i] = fields[i], format_sums(sums)
    end

    call('HSET', today, unpack(written))

    -- One call cuts one dimension at most, so that it holds Redis for less long.
    local overfull

    for dimension, count in pairs(added) do
        if call('HINCRBY', today, dimension, count) > MAX_NAMES then
            overfull = dimension
        end
    end

    if overfull then -- rare
        drop_smallest(today, overfull)
    end
end
