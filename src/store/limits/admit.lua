-- Admits a verified caller: its windows, and then all or none of what a scrape
-- needs of its workspace.
--
-- Needs   clock.lua, windows.lua, credits.lua, wait_list.lua
-- Keys    the caller's budget; leases, scored by expiry; if it is metered, those
--         of credits.lua; if needed, the line and paused hosts, scored by the
--         pause's end; if there may be batches, the last key of job_reservations.lua
-- Values  SG_ADMIT_VALUES in sg_script_values.h
-- Reply   SG_ADMIT_REPLY

-- What this batch has read or written, by key: the slots in use or the credits
-- left.  And the expiry that it has made a set of leases outlast.
local known, outlasts = {}, {}

local function is_wanted(paused, hosts)
    local fingerprint = string.sub(redis.sha1hex(paused), 1, SG_HOST_ID_LEN)
    local low, high = 1, #hosts / SG_HOST_ID_LEN

    while low <= high do
        local middle = math.floor((low + high) / 2)
        local found = string.sub(hosts, (middle - 1) * SG_HOST_ID_LEN + 1, middle * SG_HOST_ID_LEN)

        if found == fingerprint then
            return true
        elseif found < fingerprint then
            low = middle + 1
        else
            high = middle - 1
        end
    end
end

local function pause_end(pauses, host, hosts)
    if host ~= '' then
        return call('ZSCORE', pauses, host)
    end

    local paused = call('ZREVRANGEBYSCORE', pauses, '+inf', now, 'WITHSCORES')

    for i = 1, #paused, 2 do
        if is_wanted(paused[i], hosts) then
            return paused[i + 1]
        end
    end
end

-- A slot is kept for each node that is ahead in the line.
local function is_next(line, lease, queue_policy, free)
    local node = string.sub(lease, 1, SG_NODE_ID_LEN)
    local ahead, behind = split(line, node)
    local granted = free > #ahead / 24

    if granted and behind then
        stand(line, ahead, nil, behind)
    elseif not granted and queue_policy == SG_QUEUE_HEAD then
        stand(line, ahead, node, behind)
    end

    return granted
end

-- A budget whose windows were open is stored when another is charged, or last.
local unstored, its_text

local function store_budget()
    if unstored then
        call('SET', unstored, its_text, 'KEEPTTL')
        unstored = nil
    end
end

local function spend(budget, rates)
    if budget ~= unstored then
        store_budget()
    end

    local report, charged, expires =
        charge(unstored and its_text or call('GET', budget), rates)

    if expires then
        unstored = nil
        call('SET', budget, charged, 'PX', digits[expires - now])
    elseif charged then
        unstored, its_text = budget, charged
    end

    return report, charged
end

local function count_slots(leases)
    local count = call('ZCARD', leases)

    if count > 0 then
        count = count - call('ZREMRANGEBYSCORE', leases, '-inf', digits[now])
    end

    known[leases] = count

    return count
end

local function take_slot(leases, lease, expires)
    local count = known[leases]

    known[leases] = count + call('ZADD', leases, digits[expires], lease)

    if count == 0 then
        call('PEXPIREAT', leases, digits[expires])
    elseif outlasts[leases] ~= expires then
        keep(leases, expires)
    end

    outlasts[leases] = expires
end

local function admit(values, budget, leases, credits, reservations, line, pauses, batch)
    local SG_ADMIT_VALUES, at =
        unpack_from(SG_ADMIT_VALUES_FORMAT, values, SG_OPERATION_HEADER_SIZE + 1)
    local outcome, in_use, left, wait = SG_ADMIT_PASSED, SG_UNKNOWN, SG_UNKNOWN, 0
    local report, charged = '', true

    if now > deadline then
        return redis.error_reply(LATE)
    end

    if rates ~= '' then
        report, charged = spend(budget, rates)
    end

    if monthly < 0 then
        line, pauses, batch = credits, reservations, line
    elseif charged then
        left = known[credits] or balance(credits, reservations, monthly, period)
        known[credits] = left
    end

    if charged and at <= #values then
        wait = math.max((pause_end(pauses, host, string.sub(values, at)) or 0) - now, 0)
    end

    if not charged then
        outcome = SG_ADMIT_OVER_RATE
    elseif wait > 0 then
        outcome = SG_ADMIT_PAUSED
    elseif monthly >= 0 and left < cost then
        outcome = SG_ADMIT_NO_CREDITS
    elseif concurrency >= 0 then
        -- A Redis that has lost its data knows less than the node does.
        in_use = math.max(known[leases] or count_slots(leases), held)

        if queue_policy == SG_QUEUE_IGNORE and in_use < concurrency
            or queue_policy ~= SG_QUEUE_IGNORE
                and is_next(line, lease, queue_policy, concurrency - in_use)
        then
            take_slot(leases, lease, now + ttl)
            in_use = in_use + 1
        else
            outcome = batch and call('EXISTS', batch) == 1 and SG_ADMIT_NO_SLOT_IN_BATCH
                or SG_ADMIT_NO_SLOT
        end
    end

    if outcome == SG_ADMIT_PASSED and reserved ~= '' then
        reserve(credits, reservations, lease, reserved, digits[now + ttl])
        left = left - cost
        known[credits] = left
    end

    return pack(SG_ADMIT_REPLY_FORMAT, SG_ADMIT_REPLY) .. report
end
