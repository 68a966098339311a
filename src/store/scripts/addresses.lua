-- What is kept about client addresses.  Anyone can make up addresses, so both
-- collections are bounded: when full, what expires first makes room.
--
-- Needs   clock.lua
-- Keys    budgets, a hash by name; their names, scored by expiry;
--         blocks ("KIND ADDRESS"), scored by their end;
--         the same blocks, scored by the microsecond of their last change

local budgets, budget_ends, blocks, changes = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

local MAX_ENTRIES = 100000

-- Drops two expired members of "ends" at most, or else one if it is full.
local function make_room(ends, companion, remove)
    local gone = redis.call('ZRANGEBYSCORE', ends, '-inf', now, 'LIMIT', 0, 2)

    if #gone == 0 and redis.call('ZCARD', ends) >= MAX_ENTRIES then
        gone = redis.call('ZRANGE', ends, 0, 0)
    end

    if #gone > 0 then
        redis.call('ZREM', ends, unpack(gone))
        redis.call(remove, companion, unpack(gone))
    end
end

local function save_budget(name, budget, expires)
    if redis.call('HEXISTS', budgets, name) == 0 then
        make_room(budget_ends, budgets, 'HDEL')
    end

    redis.call('HSET', budgets, name, budget)
    redis.call('ZADD', budget_ends, expires, name)
    keep(budgets, expires)
    keep(budget_ends, expires)
end

local function block(name, expires)
    local last = redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0

    make_room(blocks, changes, 'ZREM')

    redis.call('ZADD', blocks, expires, name)
    redis.call('ZADD', changes, math.max(last + 1, now * 1000), name)
    keep(blocks, expires)
    keep(changes, expires)
end

-- Counts an offence.  The last one allowed blocks the address for "duration",
-- or else until its window resets; the time left is then returned.
local function offend(name, rate, duration)
    local window = {}
    local charged, expires = charge(redis.call('HGET', budgets, name), rate,
                                    window)

    if charged and window[1] < tonumber(string.match(rate, '%d+')) then
        save_budget(name, charged, expires)
        return 0
    end

    redis.call('HDEL', budgets, name)
    redis.call('ZREM', budget_ends, name)

    duration = duration > 0 and duration or window[2]
    block(name, now + duration)

    return duration
end
