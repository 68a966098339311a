-- Makes a charge or a refund in all the places that must agree on it: the
-- workspace's credits, the ceilings of its key, and the history's journal.  They
-- change in one script call and lie in one shard, so the history sums to what
-- was charged, whatever is repeated or lost.
--
-- Ceilings.  A key with monthly credits of its own has one or two ceilings; see
-- sg_accounts.h.  Their ids travel as "ID" or "ID,ID".  The hash "ceilings" has
-- what each has used, and in "period" the start of the period in which that was.
-- What a ceiling has reserved is not stored.  It is summed from the
-- reservations, which are then named "LEASE IDS COST", so it cannot leak.
--
-- The journal.  It is a sorted set of "TIME UNIQUE REQUESTS CREDITS ENTRY" with
-- tabs between, scored by the time.  ENTRY is as in sg_history_entry.h.  CREDITS
-- is negative for a refund.  REQUESTS is 0 if the request is counted in another
-- member.  history.lua moves the members into sums, many at a time, which keeps
-- that work off the path of each request.
--
-- Needs   clock.lua, credits.lua

-- What stands before the cost in a reservation's name.
local function holder_of(lease, ceiling_ids)
    return ceiling_ids == '' and lease or lease .. ' ' .. ceiling_ids
end

-- Forgets what was used in another period than the account's.
local function update_ceilings(ceilings, starts)
    if call('HGET', ceilings, 'period') ~= starts then
        call('DEL', ceilings)
        call('HSET', ceilings, 'period', starts)
    end
end

-- The account must be in the present period.  "ceilings" and "journal" are nil
-- if the script does not have those keys.  "amount" and "requests" are strings.
local function charge(credits, ceilings, journal, amount, ceiling_ids, unique, requests, entry)
    change_credits(credits, 0, amount)

    if ceilings and ceiling_ids ~= '' then -- rare
        update_ceilings(ceilings, call('HGET', credits, 'starts') or '')

        for id in string.gmatch(ceiling_ids, '%x+') do
            if call('HINCRBY', ceilings, id, amount) < 0 then
                call('HDEL', ceilings, id)
            end
        end
    end

    if journal then
        -- This is "now", and is quicker to cut out of TIME's reply than to format.
        local at = time[1] .. string.sub('00000' .. time[2], -6, -4)

        call('ZADD', journal, at,
             at .. '\t' .. unique .. '\t' .. requests .. '\t' .. amount .. '\t' .. entry)
    end
end

-- "limits" is "ID=CREDITS" for each ceiling.  Returns the fewest credits that
-- any has left: with its reservations taken, and without.  Reading those is left
-- out while all of the workspace's together would leave enough for the cost.
local function read_ceilings(ceilings, reservations, account, limits, cost)
    local left, unreserved, live = math.huge, math.huge

    update_ceilings(ceilings, digits[account.starts])

    for id, limit in string.gmatch(limits, '(%x+)=(%d+)') do
        local own = limit - (call('HGET', ceilings, id) or 0)

        unreserved = math.min(unreserved, own)

        if own >= cost and own - account.reserved < cost then
            live = live or call('ZRANGEBYSCORE', reservations, '(' .. digits[now], '+inf')

            for _, name in ipairs(live) do
                if string.find(name, id, 1, true) then
                    own = own - string.match(name, '%d+$')
                end
            end
        end

        left = math.min(left, own)
    end

    return math.max(left, 0), math.max(unreserved, 0)
end
