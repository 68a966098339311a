-- Collections that strangers can fill.  Each has a sorted set of its names,
-- scored by expiry; when it is full, what expires first makes room.
--
-- Needs   clock.lua

-- Drops two expired names at most, or else one if there are "most".  "remove"
-- is the command that takes them out of the companion key, if there is one.
local function make_room(ends, most, companion, remove)
    local gone = call('ZRANGEBYSCORE', ends, 0, now, 'LIMIT', 0, 2)

    if #gone == 0 and call('ZCARD', ends) >= most then
        gone = call('ZRANGE', ends, 0, 0)
    end

    if #gone > 0 then
        call('ZREM', ends, unpack(gone))
        if companion then
            call(remove, companion, unpack(gone))
        end
    end
end

local function save(hash, ends, most, name, value, expires)
    if call('HEXISTS', hash, name) == 0 then
        make_room(ends, most, hash, 'HDEL')
    end

    call('HSET', hash, name, value)
    call('ZADD', ends, expires, name)
    keep(hash, expires)
    keep(ends, expires)
end
