-- The tallies of targets; see sg_target_tallies.h.  Each window has two keys:
--
--   ranking   a sorted set of domains, scored by their requests
--   tallies   a hash of their tallies: "REQUESTS BLOCKED FAILED", and then
--             " ID REQUESTS" for each workspace
--
-- Domains and workspaces are cut to half when there are too many, so that a
-- newcomer has time to overtake those that were busy before it.
--
-- Needs   clock.lua
-- Keys    the ranking and the tallies of one window; to "add", of two
-- Args    the operation, and then its own arguments:
--
--           add TTL DOMAIN TALLY DOMAIN TALLY...
--           rank
--           read DOMAIN...
--
-- Reply   to "rank": each domain and its requests
--         to "read": each domain's tally, or ''

local MAX_DOMAINS, MAX_WORKSPACES = 2000, 32

if ARGV[1] == 'rank' then
    local ranking = call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')

    for i = 2, #ranking, 2 do
        ranking[i] = tonumber(ranking[i])
    end

    return ranking
end

if ARGV[1] == 'read' then
    local tallies = call('HMGET', KEYS[2], unpack(ARGV, 2, #ARGV - 1))

    for i = 1, #tallies do
        tallies[i] = tallies[i] or ''
    end

    return tallies
end

local function sum(one, two)
    local total, ids, requests = { 0, 0, 0 }, {}, {}

    for _, tally in ipairs({ one, two }) do
        local part = { string.match(tally, '^(%d+) (%d+) (%d+)(.*)') }

        for i = 1, 3 do
            total[i] = total[i] + (part[i] or 0)
        end

        for id, count in string.gmatch(part[4] or '', ' (%S+) (%d+)') do
            if not requests[id] then
                ids[#ids + 1] = id
            end

            requests[id] = (requests[id] or 0) + count
        end
    end

    local kept = #ids

    if kept > MAX_WORKSPACES then
        table.sort(ids, function(a, b) return requests[a] > requests[b] end)
        kept = MAX_WORKSPACES / 2
    end

    for i = 1, kept do
        total[3 + i] = ids[i] .. ' ' .. digits[requests[ids[i]]]
    end

    return table.concat(total, ' ')
end

local function add(ranking, tallies)
    local excess = call('ZCARD', ranking) + (#ARGV - 3) / 2 - MAX_DOMAINS

    if excess > 0 then
        local last = -MAX_DOMAINS / 2 - 1

        call('HDEL', tallies, unpack(call('ZRANGE', ranking, 0, last)))
        call('ZREMRANGEBYRANK', ranking, 0, last)
    end

    for i = 3, #ARGV - 2, 2 do
        local domain, tally = ARGV[i], ARGV[i + 1]
        local before = call('HGET', tallies, domain)

        if before then
            tally = sum(before, tally)
        end

        call('HSET', tallies, domain, tally)
        call('ZADD', ranking, string.match(tally, '%d+'), domain)
    end

    call('PEXPIRE', ranking, ARGV[2])
    call('PEXPIRE', tallies, ARGV[2])
end

add(KEYS[1], KEYS[2])
add(KEYS[3], KEYS[4])

return {}
