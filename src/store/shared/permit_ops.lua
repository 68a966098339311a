-- Runs the operations on permits that a worker has gathered, in their order, and
-- then gives free places to the permits that wait.  All are safe to repeat.
--
-- Needs   permit_steps.lua
-- Keys    for each operation, those of permit_records.lua
-- Args    one for each operation: a byte for its kind, a byte for the number of
--         its keys, SG_PERMIT_VALUES, and then what the operation lists
-- Reply   SG_PERMIT_REPLY for each operation; for only one, not in a list
--
-- Variant admit
-- Variant release

-- The most expired permits, and the most limits that are due, of one call.  It is
-- text because Redis is slow to convert a number.
local MAX_SWEPT = '64'

-- The most permits that one call takes out of queues.  Then it sets "due".
local MAX_SERVED = 128

local function delete_permit(id, permit, results, retry_after)
    if permit then
        give_back(id, permit, results, retry_after)
    end

    records['p ' .. id], decided[id] = false, nil
    call('ZREM', expiries, id)
end

-- Books a new start if the scrape would begin too long after its booked one.
local function restart_if_late(id, permit, may_wait)
    local late = false

    for _, want in ipairs(claim_of(permit)) do
        late = late or (want.interval > 0 and now_us > permit.start + SG_PACE_TOLERANCE)
    end

    if late then
        for _, want in ipairs(claim_of(permit)) do
            undo_start(load_limit(want.name), want, permit.start)
        end

        advance(id, permit, may_wait)
    end
end

-- Asks for a permit, or for how it stands.
local function acquire(id, claim, may_wait, age)
    local permit = load_permit(id)

    if not permit then
        -- Naming "start" makes room for it, so the table need not grow.
        permit = { claim = claim, taken = 0, arrival = now_us - age, waited = 0, start = nil }
        records['p ' .. id] = permit
        advance(id, permit, may_wait)
    elseif permit.entry then -- rare
        local want = claim_of(permit)[permit.taken + 1]

        if is_in_vain(permit, load_limit(want.name), want) then
            refuse(id, permit)
        end

        to_serve[want.name] = true
    elseif permit.start then -- rare
        restart_if_late(id, permit, may_wait)
    end
end

-- Renews the permit of a scrape that runs.  If Redis does not have it, it is
-- added without checking any limit.
local function renew(id, claim)
    local permit = load_permit(id)

    if permit and permit.start then
        return
    elseif permit then
        give_back(id, permit, '', 0)
    end

    permit = { claim = claim, taken = 0, arrival = now_us, start = now_us, waited = 0 }
    records['p ' .. id] = permit

    while permit.taken < #claim_of(permit) do
        take_next(id, permit)
    end
end

-- "rest" is what follows the values: a claim, or for a release the results for
-- give_back().  SG_PERMIT_SERVE only has the queues that are due served, as every
-- call does.
local function operate(kind, id, rest, may_wait, age, retry_after)
    if kind == SG_PERMIT_ACQUIRE then -- SG_FEATURE_ADMIT
        acquire(id, rest, may_wait, age)
    elseif kind == SG_PERMIT_RELEASE then -- SG_FEATURE_RELEASE
        delete_permit(id, load_permit(id), rest, retry_after)
    elseif kind == SG_PERMIT_RENEW then -- rare
        renew(id, rest)
    end
end

-- When the first queue is due, if any is.
local function first_due()
    return call('ZRANGE', due, '0', '0', 'WITHSCORES')[2]
end

-- Returns false if expired permits may be left.  No queue is served then, since
-- they might get its places, and those that wait are told to ask again at once.
local function sweep(next_due)
    local expired = call('ZRANGEBYSCORE', expiries, '-inf', digits[now], 'LIMIT', '0', MAX_SWEPT)

    if expired[1] then -- rare
        for _, id in ipairs(expired) do
            delete_permit(id, load_permit(id), string.char(SG_TARGET_UNKNOWN), 0)
        end
    end

    if next_due and next_due + 0 <= now then
        local names = call('ZRANGEBYSCORE', due, '-inf', digits[now], 'LIMIT', '0', MAX_SWEPT)

        for _, name in ipairs(names) do
            call('ZREM', due, name)
            to_serve[name], due_changed = true, true
        end
    end

    return not expired[1] or #expired < tonumber(MAX_SWEPT)
end

-- Makes the reply about a permit.  One that was refused is then forgotten.
local function reply_about(id, serve_in, swept)
    local permit = load_permit(id)
    local state, position, delay, waited = SG_PERMIT_GONE, 0, 0, 0

    if permit and permit.start then
        state, delay, waited = SG_PERMIT_GRANTED, math.max(permit.start - now_us, 0), permit.waited
        set_expiry(id, permit, answered[id])
    elseif permit and permit.entry then
        state, position = SG_PERMIT_WAITING, permit.taken
        delay = swept and permit.deadline - now_us or 0
        set_expiry(id, permit, SG_WAIT_ENTRY_TTL)
    elseif permit then -- rare
        state, position, delay = SG_PERMIT_REFUSED, permit.refused - 1, permit.retry_after
        delete_permit(id)
    end

    decided[id] = nil

    return pack(SG_PERMIT_REPLY_FORMAT, SG_PERMIT_REPLY)
end

-- Runs the operations from "first" on that have the same keys.  Returns the
-- position of the next operation, and that of its first key.
local function run(first, first_key, reply)
    local key_count, ids, i = string.byte(ARGV[first], 2), {}, first
    local notify

    open_records(unpack(KEYS, first_key, first_key + key_count - 1))
    open_steps()

    local next_due = first_due()
    local swept = sweep(next_due)

    while i < #ARGV and KEYS[first_key] == permits do
        local SG_PERMIT_VALUES, at =
            unpack_from(SG_PERMIT_VALUES_FORMAT, ARGV[i], SG_OPERATION_HEADER_SIZE + 1)

        if now > deadline then
            reply[i] = redis.error_reply(LATE)
        else
            answered[id] = ttl
            operate(string.byte(ARGV[i]), id, string.sub(ARGV[i], at), may_wait == 1, age,
                    retry_after)
        end

        ids[i], notify = id, channel
        i, first_key = i + 1, first_key + key_count
    end

    serve_queues(swept and MAX_SERVED or 0)

    if due_changed then
        next_due = first_due()
    end

    local serve_in = next_due and math.max(next_due - now, 0) or SG_UNKNOWN
    local message = {}

    for j = first, i - 1 do
        reply[j] = reply[j] or reply_about(ids[j], serve_in, swept)
    end

    for id in pairs(decided) do
        message[#message + 1] = id
    end

    if message[1] then
        redis.pcall('PUBLISH', notify, SG_PERMIT_MESSAGE .. table.concat(message, ' '))
    end

    store_records()

    return i, first_key
end

local reply, i, first_key = { false }, 1, 1

while i < #ARGV do
    i, first_key = run(i, first_key, reply)
end

return reply[2] and reply or reply[1]
