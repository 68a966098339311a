-- Admits a verified caller: its windows, and then all or none of what a scrape
-- needs of its workspace.
--
-- Needs   clock.lua, windows.lua, credits.lua, line.lua
-- Keys    the caller's budget; leases, scored by expiry; and if they are
--         needed, the line, paused hosts, scored by the pause's end, and those
--         of credits.lua
-- Args    rates, or ''; lease id; lease TTL; concurrency, or '' for no slot;
--         slots that the node itself holds; its turn, as sg_turn_e; the hosts'
--         sorted fingerprints in hexadecimal; the host, if it is the only one;
--         monthly credits, or ''; the period; the cost; whether to reserve it
-- Reply   outcome; slots in use or -1; credits left or -1; ms to wait; then
--         count and time left of each window

local PASSED, SPENT, BUSY, PAUSED, EXHAUSTED = 0, 1, 2, 4, 5

local budget, leases, line, pauses, credits, reservations = unpack(KEYS)
local rates, lease, ttl, concurrency, held, turn, hosts, host, monthly, period,
      cost, reserving = unpack(ARGV)
local reply = { PASSED, -1, -1, 0 }

local function is_wanted(paused)
    local fingerprint = string.sub(redis.sha1hex(paused), 1, 16)
    local low, high = 1, #hosts / 16

    while low <= high do
        local middle = math.floor((low + high) / 2)
        local found = string.sub(hosts, middle * 16 - 15, middle * 16)

        if found == fingerprint then
            return true
        elseif found < fingerprint then
            low = middle + 1
        else
            high = middle - 1
        end
    end
end

local function pause_end()
    if host ~= '' then
        return redis.call('ZSCORE', pauses, host)
    end

    local paused = redis.call('ZREVRANGEBYSCORE', pauses, '+inf', now,
                              'WITHSCORES')
    for i = 1, #paused, 2 do
        if is_wanted(paused[i]) then
            return paused[i + 1]
        end
    end
end

-- A slot is kept for each node that is ahead in the line.
local function has_turn(free)
    if turn == '0' then
        return free > 0
    end

    local node = string.sub(lease, 1, 16)
    local ahead, behind = split(line, node)
    local granted = free > #ahead / 24

    if granted and behind then
        stand(line, ahead, nil, behind)
    elseif not granted and turn == '2' then
        stand(line, ahead, node, behind)
    end

    return granted
end

local function decide()
    if rates ~= '' then
        local charged, expires = charge(redis.call('GET', budget), rates, reply)
        if not charged then
            return SPENT
        end
        redis.call('SET', budget, charged, 'PX', expires - now)
    end

    if monthly ~= '' then
        reply[3] = balance(credits, reservations, monthly, tonumber(period), now)
    end

    if hosts ~= '' then
        reply[4] = math.max((pause_end() or 0) - now, 0)
        if reply[4] > 0 then
            return PAUSED
        end
    end

    if monthly ~= '' and reply[3] < tonumber(cost) then
        return EXHAUSTED
    end

    if concurrency ~= '' then
        redis.call('ZREMRANGEBYSCORE', leases, '-inf', now)

        -- A Redis that has lost its data knows less than the node does.
        reply[2] = math.max(redis.call('ZCARD', leases), held)
        if not has_turn(concurrency - reply[2]) then
            return BUSY
        end

        redis.call('ZADD', leases, now + ttl, lease)
        keep(leases, now + ttl)
        reply[2] = reply[2] + 1
    end

    if reserving == '1' then
        reserve(credits, reservations, lease, cost, now + ttl)
        reply[3] = reply[3] - cost
    end

    return PASSED
end

reply[1] = decide()

return reply
