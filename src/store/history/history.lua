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

-- The parts of a member.  The entry's key and outcome are taken as one, since
-- they are the same in many members.  "%b" passes over a part with both its tabs,
-- several times as fast as "[^\t]*".
local START = '^(%d+)%b\t\t(%d+)\t(%-?%d+)()'
local MEMBER = START .. '%b\t\t()([^\t]*%b\t\t)([^\t]*)\t([^\t]*)\t(%d+)'

-- Returns the member, whose "names" are "KEY<tab>OUTCOME<tab>", and its domain.
local function parse_member(text)
    local at, count, amount, tab, after_id, names, domain, job, bytes = string.match(text, MEMBER)
    local id = at and string.sub(text, tab + 1, after_id - 2)

    -- Its entry was lost, or a gate of 0.1.0 made the charge that it refunds.
    if not at then
        at, count, amount, tab = string.match(text, START)
        id, names, domain, job, bytes = '', '\t\t', '', '', 0
    end

    -- A refund has the entry of the request, which is counted already.
    if number_of[amount] < 0 then
        names, bytes = string.gsub(names, '\t.*\t', '\trefunded\t'), 0
    end

    return { time = at, requests = number_of[count], credits = amount, id = id, names = names,
             job = job, bytes = bytes + 0, entry = string.sub(text, tab + 1) }, domain
end

local function add_sums(sums_of, name, count, amount, bytes)
    local sums = sums_of[name]

    if sums then
        sums[1], sums[2], sums[3] = sums[1] + count, sums[2] + amount, sums[3] + bytes
    else
        sums_of[name] = { count, amount, bytes }
    end
end

-- The members' sums, by dimension and name.
local function changes_of(members, domains)
    local by_names, total, keys, outcomes, by_domain = {}, {}, {}, {}, {}

    for i = 1, #members do
        local member = members[i]
        local count, amount, bytes = member.requests, number_of[member.credits], member.bytes

        add_sums(by_names, member.names, count, amount, bytes)
        add_sums(by_domain, domains[i], count, amount, bytes)
    end

    for names, sums in pairs(by_names) do
        local key, outcome = string.match(names, '^([^\t]*)\t([^\t]*)')

        add_sums(total, '', unpack(sums))
        add_sums(keys, key, unpack(sums))
        add_sums(outcomes, outcome, unpack(sums))
    end

    -- What has no name belongs to the rest.
    keys[''], outcomes[''], by_domain[''] = nil, nil, nil

    return { total = total, key = keys, outcome = outcomes, domain = by_domain }
end

-- Moves the oldest members, but only those of one day.  Returns true once the
-- journal is empty.  Only then may the day be moved on to the present.
local function summarize()
    local found = call('ZRANGE', journal, 0, MAX_MOVED)
    local members, domains, count = {}, {}, math.min(#found, MAX_MOVED)

    local function day_of(i)
        return math.floor(string.match(found[i], '^%d+') / DAY)
    end

    if count > 0 then
        local day = begin_day(today, days, day_of(1), kept_days)

        while day_of(count) > day do
            count = count - 1
        end
    end

    for i = 1, count do
        members[i], domains[i] = parse_member(found[i])
    end

    if #members > 0 then
        call('ZREMRANGEBYRANK', journal, 0, #members - 1)
        add_to_today(today, changes_of(members, domains))
        update_latest(requests, request_order, members, 'id', merge_request, kept_requests)
        update_latest(jobs, job_order, members, 'job', merge_job, kept_requests)
    end

    return #members == #found
end
