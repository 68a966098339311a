-- Collections that clients can fill at will, and that therefore have a maximum
-- size.  Each has a sorted set of its names, scored by expiry.  When it is
-- full, the entry that expires first makes room.
--
-- Needs   clock.lua

-- Call this before adding a name.  It drops up to two expired names, so they go
-- faster than new ones come.  If none has expired and the set is full, it drops
-- the one that expires first.  "companion" is an optional second key with the
-- same names, from which "remove_command" removes them.
local function make_room(expiries, max_size, companion, remove_command)
    local dropped = call('ZRANGEBYSCORE', expiries, 0, now, 'LIMIT', 0, 2)

    if #dropped == 0 and call('ZCARD', expiries) >= max_size then
        dropped = call('ZRANGE', expiries, 0, 0)
    end

    if #dropped > 0 then
        call('ZREM', expiries, unpack(dropped))
        if companion then
            call(remove_command, companion, unpack(dropped))
        end
    end
end

-- Sets a field of a hash whose names are in the sorted set "expiries".
local function put_bounded(hash, expiries, max_size, name, value, expires)
    if call('HEXISTS', hash, name) == 0 then
        make_room(expiries, max_size, hash, 'HDEL')
    end

    call('HSET', hash, name, value)
    call('ZADD', expiries, expires, name)
    extend_expiry(hash, expires)
    extend_expiry(expiries, expires)
end
