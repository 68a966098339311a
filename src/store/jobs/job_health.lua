-- What health and the metrics say about jobs.
--
-- Needs   clock.lua, schedule.lua
-- Keys    those of schedule.lua
-- Args    1  for the metrics, the TTL of a task lease; else 0
-- Reply   1  the number of live runners
--         2  why claims fail, or ''
--         and only for the metrics:
--         3  the age of the backlog in ms, or SG_UNKNOWN
--         then, for each reason for which batches wait, its code and their number

local MAX_REASONS = 32

-- A group that exists only during this script.
local PEEK = 'peek'

-- Returns the first entry that no runner has had.  An entry is deleted when it
-- is acknowledged, so that is the one after the last that is pending.  XRANGE
-- would be simpler, but is not among the commands that the gate may need.
local function first_new_entry()
    local last_pending = redis.pcall('XPENDING', stream, RUNNERS)[3]

    if call('EXISTS', stream) == 0 then
        return nil
    end

    redis.pcall('XGROUP', 'DESTROY', stream, PEEK)
    call('XGROUP', 'CREATE', stream, PEEK, last_pending or 0)

    local found = call('XREADGROUP', 'GROUP', PEEK, PEEK, 'COUNT', 1, 'NOACK',
                       'STREAMS', stream, '>')

    call('XGROUP', 'DESTROY', stream, PEEK)

    return found and found[1][2][1][1]
end

-- For how long a task has been waiting for a runner, at most.  One that waits
-- for the slots of its own plan does not count.
local function backlog_age(ttl)
    local entry = first_new_entry()
    local first_due = call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
    local abandoned = redis.pcall('XPENDING', stream, RUNNERS, 'IDLE', ttl, '-', '+', 1)[1]
    local lane = call('ZRANGE', crowded, 0, 0)[1]

    return math.max(0, entry and now - entry_time(entry) or 0,
                    first_due and now - first_due or 0,
                    abandoned and abandoned[3] - ttl or 0,
                    lane and spare_leases() <= 0 and longest_wait(lane) or 0)
end

local function add_reasons(reply)
    local from, last = '[' .. WAITS .. ' ', '(' .. WAITS .. '!'

    for _ = 1, MAX_REASONS do
        local member = call('ZRANGEBYLEX', queues, from, last, 'LIMIT', 0, 1)[1]
        local code = member and string.match(member, '^([%w_]+) ', #WAITS + 2)

        if not code then
            return
        end

        reply[#reply + 1] = code
        reply[#reply + 1] = count_prefixed(queues, WAITS .. ' ' .. code)
        from = '(' .. WAITS .. ' ' .. code .. '!'
    end
end

local reply = { math.max(count_runners(), call('EXISTS', alive)), call('GET', trouble) or '' }

-- A claim that may not SET cannot say so.  This one changes nothing.
if call('EXISTS', alive) == 0 then
    local result = redis.pcall('SET', alive, '', 'XX')

    if result and result.err then
        reply[2] = 'Redis refuses SET: ' .. result.err
    end
end

if ARGV[1] ~= '0' then
    local known, age = pcall(backlog_age, ARGV[1])

    reply[3] = known and age or SG_UNKNOWN
    add_reasons(reply)
end

return reply
