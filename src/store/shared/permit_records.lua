-- What Redis has of shared limits; sg_permit.h describes the whole mechanism.
-- Times in these records are in microseconds on Redis's clock, and scores are
-- in ms.
--
-- Needs   clock.lua
-- Keys    permits    a hash with each record as MessagePack:
--                      "p ID"          a permit
--                      "l NAME"        a limit that is in use, or has a pace or
--                                      a backoff to remember
--                      "h NAME HOLDER" what a workspace holds of a limit
--         expiries   the permits' ids, scored by expiry
--         waiting    see fair_queue.lua
--         due        the limits that have a queue and are closed until a known
--                    time, scored by that
--         unused     the limits that nobody holds or waits for, scored by when
--                    they may be forgotten
--         leases     only under a pool's own tag.  Gates of 0.1.0 count the
--                    pool there, so its slots are in both; see slots.lua

-- The most unused limits that are kept.
local MAX_UNUSED = 100000

local now_us = time[1] * 1000000 + time[2]
local permits, expiries, waiting, due, unused, pool_leases

-- The records that this call has read, by field; false for one that is absent.
-- They are written back at its end.
local records, absent

local function open_records(...)
    permits, expiries, waiting, due, unused, pool_leases = ...
    records, absent = {}, {}
end

local function load_record(field)
    if records[field] == nil then
        local text = call('HGET', permits, field)

        records[field], absent[field] = text and cmsgpack.unpack(text), not text
    end

    return records[field]
end

local function load_permit(id)
    return load_record('p ' .. id)
end

local function load_limit(name)
    local field = 'l ' .. name

    if not load_record(field) then
        records[field] = { held = 0, waiting = 0 }
    end

    return records[field]
end

local function load_holder(name, holder)
    local field = 'h ' .. name .. ' ' .. holder

    if not load_record(field) then
        records[field] = { held = 0, waiting = 0 }
    end

    return records[field]
end

local function drop_unused(from, to, most)
    local names = call('ZRANGEBYSCORE', unused, from, to, 'LIMIT', 0, most)

    for _, name in ipairs(names) do
        call('ZREM', unused, name)
        call('HDEL', permits, 'l ' .. name)
    end

    return #names
end

-- Drops a few more of those that have ended than were added, so that the set
-- shrinks.  It takes a flood of slow paces to fill it.  Those go first then, so
-- that the flood does not push out every backoff and every fast pace.
local function forget_unused(added)
    drop_unused('-inf', digits[now], added + 8)

    local excess = call('ZCARD', unused) - MAX_UNUSED

    if excess > 0 then
        excess = excess - drop_unused(digits[now + 2 * SG_MAX_BACKOFF / 1000], '+inf', excess)
    end

    if excess > 0 then
        drop_unused('-inf', '+inf', excess)
    end
end

-- Returns whether the limit's record must be kept, and whether it is unused.
local function note_use(name, limit)
    local ends = math.max(limit.next_start or 0, limit.forget_backoff or 0)
    local in_use = limit.held > 0 or limit.waiting > 0
    local is_unused = not in_use and ends > now_us

    if is_unused then
        call('ZADD', unused, digits[math.ceil(ends / 1000)], name)
    elseif limit.unused then
        call('ZREM', unused, name)
    end

    limit.unused = is_unused or nil

    return in_use or is_unused, is_unused
end

local function store_records()
    local stored, deleted, added = {}, {}, 0

    for field, record in pairs(records) do
        local kind, kept, is_unused = string.sub(field, 1, 1), record, false

        if record and kind == 'l' then
            kept, is_unused = note_use(string.sub(field, 3), record)
        elseif record and kind == 'h' then
            kept = record.held > 0 or record.waiting > 0
        end

        if kept then
            stored[#stored + 1] = field
            stored[#stored + 1] = cmsgpack.pack(record)
        elseif not absent[field] then
            deleted[#deleted + 1] = field
        end

        added = added + (is_unused and 1 or 0)
    end

    -- unpack() takes only a few thousand values.
    for i = 1, #stored, 1000 do
        call('HSET', permits, unpack(stored, i, math.min(i + 999, #stored)))
    end

    for i = 1, #deleted, 1000 do
        call('HDEL', permits, unpack(deleted, i, math.min(i + 999, #deleted)))
    end

    if added > 0 then -- rare
        forget_unused(added)
    end
end
