-- Moves a permit through its limits, and gives free places to those that wait.
--
-- A permit's record has:
--
--   claim      as the gate has packed it: SG_CLAIM_VALUES, then SG_WANT_VALUES
--              for each limit
--   taken      how many of those limits it holds
--   arrival    when the request first asked
--   entry      while it waits for the next limit; see fair_queue.lua
--   deadline   of that wait
--   waited     the time from its arrival until it had passed its targets
--   start      once it holds all: when its scrape may begin
--   refused    the position of the limit that has refused it, and "retry_after"
--
-- Needs   permit_records.lua, fair_queue.lua, pace.lua, slots.lua

-- These last for one call:
--
--   claims[text]     a claim, unpacked
--   answered[id]     for a permit that the call asks about: the TTL of a lease
--   decided[id]      the permit was granted or refused, and its node must be told
--   ttl_set[id]      the TTL that its expiry has got
--   to_serve[name]   the limit may have a free place
--   due_changed      the key "due" has been written
local claims, answered, decided, ttl_set, to_serve, due_changed

local function open_steps()
    claims, answered, decided, ttl_set, to_serve, due_changed = {}, {}, {}, {}, {}, false
end

local function claim_of(permit)
    local text = permit.claim

    if not claims[text] then
        local SG_CLAIM_VALUES, at = unpack_from(SG_CLAIM_VALUES_FORMAT, text)
        local claim = { holder = holder, weight = weight, from_batch = from_batch,
                        round_trip = round_trip, lead = 2 * round_trip + SG_PACE_LEAD }

        while at <= #text do
            local SG_WANT_VALUES, after = unpack_from(SG_WANT_VALUES_FORMAT, text, at)

            claim[#claim + 1], at = {
                name = name, is_target = is_target == 1, slots = slots, urls = urls,
                concurrency = concurrency, interval = interval, duration = duration,
                backoff = backoff, wait = wait, max_waiting = max_waiting,
            }, after
        end

        claims[text] = claim
    end

    return claims[text]
end

local function has_room(limit, want)
    local held = limit.held

    if pool_leases and held + want.slots <= want.concurrency then
        call('ZREMRANGEBYSCORE', pool_leases, '-inf', digits[now])
        held = math.max(held, call('ZCARD', pool_leases))
    end

    return want.concurrency < 0 or held + want.slots <= want.concurrency
end

local function count_held(want, claim, change)
    local limit, holder = load_limit(want.name), load_holder(want.name, claim.holder)

    limit.held = math.max(limit.held + change, 0)
    holder.held = math.max(holder.held + change, 0)

    if holder.waiting > 0 or holder.entry or holder.single then -- rare
        rank_holder(want.name, claim.holder, holder)
    end
end

local function set_expiry(id, permit, ttl)
    if ttl_set[id] == ttl then
        return
    end

    ttl_set[id] = ttl
    call('ZADD', expiries, digits[now + ttl], id)

    if pool_leases and permit.taken > 0 then
        add_slots(pool_leases, id, claim_of(permit)[1].slots, digits[now + ttl])
        extend_expiry(pool_leases, now + ttl)
    end
end

local function take_next(id, permit)
    local claim = claim_of(permit)
    local want = claim[permit.taken + 1]

    permit.taken = permit.taken + 1
    count_held(want, claim, want.slots)

    if want.is_target then
        permit.waited = now_us - permit.arrival
    end

    if pool_leases then
        set_expiry(id, permit, answered[id] or SG_WAIT_ENTRY_TTL)
    end
end

-- Gives back all that the permit holds or waits for.  "results" has a byte of
-- sg_target_result_e for each limit, and its last stands for all further ones.
-- If it is empty, no scrape has begun.
local function give_back(id, permit, results, retry_after)
    local claim = claim_of(permit)

    if permit.entry then -- rare
        leave_queue(claim[permit.taken + 1].name, permit, claim)
        to_serve[claim[permit.taken + 1].name] = true
    end

    for i = 1, permit.taken do
        local want, limit = claim[i], load_limit(claim[i].name)
        local result = string.byte(results, math.min(i, #results)) or SG_TARGET_UNUSED

        if result == SG_TARGET_UNUSED then -- rare
            undo_pace(limit, want, permit.start)
        end

        note_result(limit, want, id, result, retry_after)
        count_held(want, claim, -want.slots)
        to_serve[want.name] = true

        if pool_leases then
            remove_slots(pool_leases, id, want.slots)
        end
    end

    permit.taken, permit.start, ttl_set[id] = 0, nil, nil
end

-- For how long the limit is certain to stay closed.  A probe may end any moment.
local function closed_for(limit, want)
    return limit.probe and 0 or math.max(opens_at(limit, want, 0) - now_us, 0)
end

local function refuse(id, permit)
    local position = permit.taken + 1
    local want = claim_of(permit)[position]

    permit.refused, permit.retry_after = position, closed_for(load_limit(want.name), want)
    give_back(id, permit, '', 0)
    decided[id] = true
end

local function is_in_vain(permit, limit, want)
    return now_us + closed_for(limit, want) >= permit.deadline or want.concurrency == 0
end

local function wait_or_refuse(id, permit, may_wait)
    local claim = claim_of(permit)
    local want = claim[permit.taken + 1]
    local limit, holder = load_limit(want.name), load_holder(want.name, claim.holder)

    -- All targets share one wait, and the pool's begins after it.
    permit.deadline = permit.arrival + want.wait + (want.is_target and 0 or permit.waited)

    if not may_wait or is_in_vain(permit, limit, want) or holder.waiting >= want.max_waiting
        or (limit.waiting >= SG_MAX_WAITING and holder.waiting > 0)
    then
        return refuse(id, permit)
    end

    join_queue(want.name, id, permit, claim)
    to_serve[want.name] = true
end

-- Books the start of a permit that holds all its limits.  Returns false if a
-- target has closed since the permit has passed its queue.
local function book_start(id, permit)
    local claim = claim_of(permit)
    local start = now_us + (answered[id] and 0 or claim.round_trip)

    for _, want in ipairs(claim) do
        local limit = load_limit(want.name)

        if is_backing_off(limit, want) and limit.probe ~= id then
            return false
        elseif want.interval > 0 then
            adopt_rate(limit, want)
            start = math.max(start, limit.next_start)
        end
    end

    if start > now_us + claim.lead + SG_MAX_START_DELAY then
        return false
    end

    for _, want in ipairs(claim) do
        if want.interval > 0 then
            load_limit(want.name).next_start = start + want.duration
        end
    end

    permit.start, decided[id] = start, true

    return true
end

-- Takes limits until the permit has its start, waits or is refused.
local function advance(id, permit, may_wait)
    local claim = claim_of(permit)

    if permit.taken == #claim then
        if book_start(id, permit) then
            return
        else -- rare
            give_back(id, permit, '', 0)
        end
    end

    local want = claim[permit.taken + 1]
    local limit = load_limit(want.name)

    if limit.waiting > 0 or opens_at(limit, want, claim.lead) > now_us
        or not has_room(limit, want)
    then -- rare
        return wait_or_refuse(id, permit, may_wait)
    end

    pass_pace(limit, want, id)
    take_next(id, permit)

    return advance(id, permit, may_wait)
end

-- Lets the first in a limit's queue pass, for as long as there is room and
-- "allowed" lasts.  Returns what is left of that.
local function serve_queue(name, allowed)
    local limit = load_limit(name)

    while limit.waiting > 0 do
        local id = first_in_queue(name)
        local permit = id and load_permit(id)

        if not permit then
            break
        end

        local claim = claim_of(permit)
        local want = claim[permit.taken + 1]
        local opens = opens_at(limit, want, claim.lead)

        if not has_room(limit, want) then
            break
        elseif opens > now_us or allowed == 0 then
            call('ZADD', due, digits[math.ceil(math.max(opens, now_us) / 1000)], name)
            due_changed = true
            break
        end

        count_turn(name, claim, want.urls)
        leave_queue(name, permit, claim)
        pass_pace(limit, want, id)
        take_next(id, permit)
        advance(id, permit, true)

        allowed = allowed - 1
    end

    return allowed
end

local function serve_queues(allowed)
    local name = next(to_serve)

    while name do
        to_serve[name] = nil

        if load_limit(name).waiting > 0 then -- rare
            allowed = serve_queue(name, allowed)
        end

        name = next(to_serve)
    end
end
