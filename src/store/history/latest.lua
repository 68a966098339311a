-- A workspace's latest requests and jobs.  Each kind has a hash of records by
-- id, and a sorted set of those ids, scored by the time of their last change.
-- The parts of a record have tabs between, and ENTRY is as in
-- sg_history_entry.h.
--
--   a request   TIME COST REFUNDED ENTRY
--   a job       TIME COST REFUNDED REQUESTS OK BLOCKED FAILED BYTES ENTRY
--
-- COST is what was charged less what was REFUNDED.  A request has several
-- members in the journal if it is refunded, is a session, or starts a backend's
-- job.  A job has those of all its requests, and the ENTRY of the last.
--
-- Needs   clock.lua

-- number_of[text] is that text as a number.  Most requests and credits are alike,
-- and looking one up is faster than parsing it.
local number_of = setmetatable({}, { __index = function(known, text)
    known[text] = text + 0
    return known[text]
end })

-- "merge" makes a record of the stored one, or false, and one more member.  It
-- returns false if there is to be none.
local function update_latest(records, order, members, id_of, merge, kept)
    local ids, places, count = {}, {}, 0

    for at = 1, #members do
        local id = members[at][id_of]

        if id ~= '' and not places[id] then
            count = count + 1
            ids[count], places[id] = id, count
        end
    end

    if count == 0 or kept == 0 then
        return
    end

    local stored, fields, scores, written = call('HMGET', records, unpack(ids)), {}, {}, 0

    for at = 1, #members do
        local member = members[at]
        local id = member[id_of]
        local i = places[id]
        local record = i and merge(stored[i], member)

        if record then
            stored[i], written = record, written + 2
            fields[written - 1], fields[written] = id, record
            scores[written - 1], scores[written] = member.time, id
        end
    end

    if written == 0 then
        return
    end

    call('HSET', records, unpack(fields))
    call('ZADD', order, unpack(scores))

    -- After "requests=" was lowered, the excess goes a part at a time.
    local excess = math.min(call('ZCARD', order) - kept, 1000)

    if excess > 0 then
        call('HDEL', records, unpack(call('ZRANGE', order, 0, excess - 1)))
        call('ZREMRANGEBYRANK', order, 0, excess - 1)
    end
end

-- Only the member that counts the request describes it.  Any other adds its
-- credits, and the id of the job that the request has started.
local function merge_request(stored, member)
    local amount, entry = number_of[member.credits], member.entry

    -- A long session may have been dropped between two of its charges.
    if not stored and string.find(entry, '\tsession\t', 1, true) then
        amount = amount + (string.match(entry, '\t(%d+)$') or 0)
        return string.format('%s\t%d\t0\t%s', member.time, amount, entry)
    end

    -- A refund alone would show a negative cost.
    if not stored then
        return amount >= 0 and member.time .. '\t' .. member.credits .. '\t0\t' .. entry
    end

    local at, cost, refunded, earlier = string.match(stored, '^(.-)\t(.-)\t(.-)\t(.*)')

    if member.requests == 0 then
        local before, job, after = string.match(earlier, '^(.-\t.-\t.-\t.-\t)(.-)(\t.*)')

        entry = before .. (job ~= '' and job or member.job) .. after
    end

    return string.format('%s\t%d\t%d\t%s', member.requests == 0 and at or member.time,
                         cost + amount, refunded - math.min(amount, 0), entry)
end

local function merge_job(stored, member)
    local counts = { string.match(stored or '0\t0\t0\t0\t0\t0\t0\t0\t',
                                  '^%d+\t(%S+)\t(%d+)\t(%d+)\t(%d+)\t(%d+)\t(%d+)\t(%d+)') }
    local requests, outcome = member.requests, string.match(member.names, '\t(.*)\t')

    return string.format('%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s', member.time,
                         counts[1] + member.credits,
                         counts[2] - math.min(member.credits + 0, 0),
                         counts[3] + requests,
                         counts[4] + (outcome == 'ok' and requests or 0),
                         counts[5] + (outcome == 'blocked' and requests or 0),
                         counts[6] + (outcome == 'failed' and requests or 0),
                         counts[7] + member.bytes, member.entry)
end
