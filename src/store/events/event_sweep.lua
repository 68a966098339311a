-- Decides which node sweeps over the workspaces, and when; see sg_event_sweep.h.
--
-- Needs   clock.lua
-- Keys    1  a hash:
--              cursor   how far the running sweep has come; absent between two
--              owner    the worker that runs it, until "expires"
--              count    the workspaces that it has passed
--              day      on which the last sweep began
--              next     when the next is due
--              again    present if that is to follow soon
--              since    the day on which scrapegate_events was first seen
-- Args    1  the worker's name
--         2  1 if its gate has scrapegate_events, else 0
--         3  1 to ask for one more sweep, else 0
--         4  the cursor after the page that it has visited: '' if there was no
--            page, or SG_SWEEP_END
--         5  the workspaces of that page
-- Reply   1  0 if the worker is to visit a page, else the ms to wait
--         2  the cursor before that page
--         3  the first day to announce

-- All in ms.  Another worker goes on once the owner has been silent for the TTL.
local OWNER_TTL, MIN_PAUSE, PAUSE_PER_WORKSPACE, MAX_PAUSE, MAX_WAIT = 5000, 3000, 1000, 3600000, 2000

-- A day begins so much later here, for the clocks of other shards.
local DAY, DAY_DELAY = 86400000, 2000

local sweep, worker, reached = KEYS[1], ARGV[1], ARGV[4]
local day = math.floor((now - DAY_DELAY) / DAY)

if ARGV[2] == '1' then
    call('HSETNX', sweep, 'since', day)
end

if ARGV[3] == '1' then
    call('HSET', sweep, 'again', 1)
end

local cursor, owner, expires, last_day, due, again, since =
    unpack(call('HMGET', sweep, 'cursor', 'owner', 'expires', 'day', 'next', 'again', 'since'))

-- A time that is too far ahead is from a clock that has been set back.
local function wait_for(moment, longest)
    local left = (tonumber(moment) or 0) - now

    return left > 0 and left <= longest and { math.min(left, MAX_WAIT) }
end

local wait

if cursor and owner ~= worker then
    wait = wait_for(expires, OWNER_TTL)
elseif cursor and reached ~= '' then
    local count = call('HINCRBY', sweep, 'count', ARGV[5])

    if reached == SG_SWEEP_END then
        call('HDEL', sweep, 'cursor', 'count')
        call('HSET', sweep, 'next', digits[now + math.min(MIN_PAUSE + count * PAUSE_PER_WORKSPACE, MAX_PAUSE)])

        return { MAX_WAIT }
    end

    cursor = reached
elseif not cursor then
    wait = not again and tonumber(last_day) == day and wait_for(due, MAX_PAUSE)

    if not wait then
        call('HSET', sweep, 'day', day)
        call('HDEL', sweep, 'again')
    end
end

if wait then
    return wait
end

call('HSET', sweep, 'cursor', cursor or '', 'owner', worker, 'expires', digits[now + OWNER_TTL])

-- Without scrapegate_events, a workspace's events begin with its first visit.
return { 0, cursor or '', ARGV[2] == '1' and math.min(since + 0, day) or day - 1 }
