-- The pace and the backoff of a target.  sg_pace.h describes both, and sg_pace.c
-- has the same arithmetic for shared memory.  "want" is what one permit asks of
-- the limit, as SG_WANT_VALUES.
--
-- Needs   permit_records.lua

local function is_backing_off(limit, want)
    return want.backoff == 1 and limit.strikes and limit.forget_backoff > now_us
end

-- What is booked at a rate that no longer applies ends after one new interval.
local function adopt_rate(limit, want)
    if limit.interval ~= want.interval then
        limit.interval = want.interval
        limit.next_pass = math.min(limit.next_pass or 0, now_us + want.interval)
        limit.next_start = math.min(limit.next_start or 0, now_us + want.interval)
    end
end

-- When a permit may pass the queue, if it needs "lead" to hear of that.
local function opens_at(limit, want, lead)
    local opens = 0

    if want.interval > 0 then
        adopt_rate(limit, want)
        opens = math.max(limit.next_pass, limit.next_start - SG_PACE_SLACK) - lead
    end

    if is_backing_off(limit, want) then
        opens = math.max(opens, limit.backoff_until)
    end

    return opens
end

local function pass_pace(limit, want, id)
    if want.interval > 0 then
        limit.next_pass = math.max(limit.next_pass, now_us) + want.interval
    end

    if is_backing_off(limit, want) then
        limit.probe, limit.backoff_until = id, now_us + SG_PROBE_TIME
    end
end

-- Takes back a start, unless another has been booked after it.
local function undo_start(limit, want, start)
    if start and want.interval > 0 and limit.next_start == start + want.duration then
        limit.next_start = start
    end
end

-- For a permit that has passed, and whose scrape has not begun after all.
local function undo_pace(limit, want, start)
    if want.interval > 0 and limit.interval == want.interval then
        limit.next_pass = limit.next_pass - want.interval
        undo_start(limit, want, start)
    end
end

local function begin_backoff(limit, retry_after)
    limit.strikes = math.min((limit.strikes or 0) + 1, SG_MAX_STRIKES)
    limit.probe = nil
    limit.backoff_until = now_us + math.min(
        retry_after > 0 and retry_after or SG_FIRST_BACKOFF * 2 ^ (limit.strikes - 1),
        SG_MAX_BACKOFF)
end

-- Notes how the scrape of a permit has ended, as sg_target_result_e.
local function note_result(limit, want, id, result, retry_after)
    local was_probe = limit.probe == id

    if not is_backing_off(limit, want) then
        limit.strikes, limit.probe, limit.backoff_until, limit.forget_backoff = nil, nil, nil, nil
    end

    if result == SG_TARGET_THROTTLED and want.backoff == 1 then
        if was_probe or not limit.strikes then -- rare
            begin_backoff(limit, retry_after)
        elseif not limit.probe then
            limit.backoff_until = math.max(limit.backoff_until, now_us + retry_after)
        end

        limit.forget_backoff = limit.backoff_until + SG_MAX_BACKOFF
    elseif was_probe and result == SG_TARGET_ANSWERED then
        limit.strikes, limit.probe, limit.backoff_until, limit.forget_backoff = nil, nil, nil, nil
    elseif was_probe and limit.strikes then
        limit.probe, limit.backoff_until = nil, now_us
    end
end
