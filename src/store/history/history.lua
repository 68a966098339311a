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

-- The parts of a member.  The entry's key, outcome and domain are taken as one,
-- since they are the same in many members.
local START = '^(%d+)\t[^\t]*\t(%d+)\t(%-?%d+)\t()'
local MEMBER = START .. '([^\t]*)\t([^\t]*\t[^\t]*\t[^\t]*)\t([^\t]*)\t(%d+)'

local function parse_member(text)
    local at, count, amount, start, id, names, job, bytes = string.match(text, MEMBER)

    -- Its entry was lost, or a gate of 0.1.0 made the charge that it refunds.
    if not at then
        at, count, amount, start = string.match(text, START)
        id, names, job, bytes = '', '\t\t', '', 0
    end

    -- A refund has the entry of the request, which is counted already.
    if amount + 0 < 0 then
        names, bytes = string.gsub(names, '\t.*\t', '\trefunded\t'), 0
    end

    return { time = at, requests = count + 0, credits = amount, id = id, names = names, job = job,
             bytes = bytes + 0, entry = string.sub(text, start) }
end

local function add_sums(sums_of, name, count, amount, bytes)
    local sums = sums_of[name]

    if sums then
        sums[1], sums[2], sums[3] = sums[1] + count, sums[2] + amount, sums[3] + bytes
    else
        sums_of[name] = { count, amount + 0, bytes }
    end
end

-- The members' sums, by field of "today".
local function changes_of(members)
    local by_names, changes = {}, {}

    for _, member in ipairs(members) do
        add_sums(by_names, member.names, member.requests, member.credits, member.bytes)
    end

    for names, sums in pairs(by_names) do
        local key, outcome, domain = string.match(names, '^([^\t]*)\t([^\t]*)\t(.*)')
        local count, amount, bytes = sums[1], sums[2], sums[3]

        add_sums(changes, 'total', count, amount, bytes)
        add_sums(changes, 'key ' .. key, count, amount, bytes)
        add_sums(changes, 'outcome ' .. outcome, count, amount, bytes)
        add_sums(changes, 'domain ' .. domain, count, amount, bytes)
    end

    -- What has no name belongs to the rest.
    changes['key '], changes['outcome '], changes['domain '] = nil, nil, nil

    return changes
end

-- Moves the oldest members, but only those of one day.  Returns true once the
-- journal is empty.  Only then may the day be moved on to the present.
local function summarize()
    local found, members, day = call('ZRANGE', journal, 0, MAX_MOVED), {}, nil

    for i = 1, math.min(#found, MAX_MOVED) do
        local member = parse_member(found[i])
        local its_day = member.time / DAY

        day = day or begin_day(today, days, math.floor(its_day), kept_days)

        if its_day >= day + 1 then
            break
        end

        members[i] = member
    end

    if #members > 0 then
        call('ZREMRANGEBYRANK', journal, 0, #members - 1)
        add_to_today(today, changes_of(members))
        update_latest(requests, request_order, members, 'id', merge_request, kept_requests)
        update_latest(jobs, job_order, members, 'job', merge_job, kept_requests)
    end

    return #members == #found
end
