-- Moves the members of a workspace's journal (charges.lua) into its daily sums
-- and its latest requests.  A gate has that done once a few have gathered, and
-- every reader does it first.  So a reader misses nothing, and the journal stays
-- short.
--
-- Needs   clock.lua, day_sums.lua, latest.lua
-- Keys    the first are SG_HISTORY_KEY_NAMES, in sg_history.h
-- Args    1  the days to keep
--         2  the requests to keep, and as many jobs

local journal, today, days, requests, request_order, jobs, job_order = unpack(KEYS)
local kept_days, kept_requests = tonumber(ARGV[1]), tonumber(ARGV[2])

-- How many members one call moves, so that it cannot block Redis for long.
local MAX_MOVED = 128

local function parse_member(text, at)
    local count, amount, entry = string.match(text, '^.-\t(.-)\t(.-)\t(.*)')
    local id, key, outcome, domain, job, bytes =
        string.match(entry, '^(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(%d+)')
    local member = {
        time = at, requests = count + 0, credits = amount + 0, credits_text = amount,
        entry = entry, id = id or '', key = key or '', outcome = outcome or '',
        domain = domain or '', job = job or '', bytes = (bytes or 0) + 0,
    }

    -- A refund has the entry of the request, which is counted already.
    if member.credits < 0 then
        member.outcome, member.bytes = 'refunded', 0
    end

    return member
end

local function add_member(changes, field, member)
    local sums = changes[field]

    if sums then
        sums[1], sums[2], sums[3] =
            sums[1] + member.requests, sums[2] + member.credits, sums[3] + member.bytes
    else
        changes[field] = { member.requests, member.credits, member.bytes }
    end
end

-- Moves the oldest members, but only those of one day.  Returns true once the
-- journal is empty.  Only then may the day be moved on to the present.
local function summarize()
    local found = call('ZRANGE', journal, 0, MAX_MOVED, 'WITHSCORES')
    local members, changes = {}, {}
    local day = #found > 0 and begin_day(today, days, math.floor(found[2] / DAY), kept_days)

    for i = 1, math.min(#found, 2 * MAX_MOVED), 2 do
        if found[i + 1] / DAY >= day + 1 then
            break
        end

        local member = parse_member(found[i], found[i + 1])

        table.insert(members, member)
        add_member(changes, 'total', member)

        for j = 2, #DIMENSIONS do
            local dimension = DIMENSIONS[j]

            if member[dimension] ~= '' then
                add_member(changes, dimension .. ' ' .. member[dimension], member)
            end
        end
    end

    if #members > 0 then
        call('ZREMRANGEBYRANK', journal, 0, #members - 1)
        add_to_today(today, changes)
        update_latest(requests, request_order, members, 'id', merge_request, kept_requests)
        update_latest(jobs, job_order, members, 'job', merge_job, kept_requests)
    end

    return 2 * #members == #found
end
