-- The queue of each shared limit, in the order that sg_fair_queue.h describes.
--
-- All queues are in the sorted set "waiting", where every score is 0 and so the
-- members' text gives the order:
--
--   NAME single ARRIVAL HOLDER      a workspace that has only one request
--   NAME busy SHARE TURN HOLDER     any other workspace that waits
--   NAME of HOLDER KIND ARRIVAL ID  its permits; KIND is 1 for a batch's input
--
-- A holder's record and a permit's have their member as "entry".
--
-- Needs   permit_records.lua

local function first_entry(prefix)
    return call('ZRANGEBYLEX', waiting, '[' .. prefix, '(' .. prefix .. '\127',
                'LIMIT', '0', '1')[1]
end

local function last_word(entry)
    return string.match(entry, ' ([^ ]+)$')
end

local function set_entry(record, entry)
    if record.entry and record.entry ~= entry then
        call('ZREM', waiting, record.entry)
    end

    if entry and record.entry ~= entry then
        call('ZADD', waiting, '0', entry)
    end

    record.entry = entry
end

-- Call this whenever what a workspace holds or waits for has changed.
local function rank_holder(name, id, holder)
    if holder.waiting == 0 then
        holder.single = nil
        set_entry(holder, nil)
    elseif holder.single then
        set_entry(holder, string.format('%s single %016d %s', name, holder.single, id))
    else
        set_entry(holder, string.format('%s busy %016d %016d %s', name,
                                        math.ceil(holder.held * SG_WHOLE_SHARE / holder.weight),
                                        holder.turn, id))
    end
end

local function join_queue(name, id, permit, claim)
    local limit, holder = load_limit(name), load_holder(name, claim.holder)

    holder.single = holder.held == 0 and holder.waiting == 0 and now_us or nil

    if holder.waiting == 0 then
        local busy = first_entry(name .. ' busy ')
        local after = busy and string.match(busy, ' busy %d+ (%d+)') + 1

        holder.turn = math.max(holder.turn or 0, limit.turn or 0, after or 0)
    end

    holder.weight, holder.waiting = claim.weight, holder.waiting + 1
    limit.waiting = limit.waiting + 1

    set_entry(permit, string.format('%s of %s %d %016d %s', name, claim.holder, claim.from_batch,
                                    permit.arrival, id))
    rank_holder(name, claim.holder, holder)
end

local function leave_queue(name, permit, claim)
    local limit, holder = load_limit(name), load_holder(name, claim.holder)

    limit.waiting = math.max(limit.waiting - 1, 0)
    holder.waiting = math.max(holder.waiting - 1, 0)

    set_entry(permit, nil)
    rank_holder(name, claim.holder, holder)
end

-- Call this before a permit leaves the queue with a place for so many URLs.
local function count_turn(name, claim, urls)
    local limit, holder = load_limit(name), load_holder(name, claim.holder)

    limit.served_single = holder.single and true

    if not holder.single then
        limit.turn = math.max(limit.turn or 0, holder.turn)
        holder.turn = math.max(holder.turn, limit.turn - SG_WHOLE_SHARE)
            + math.ceil(urls * SG_WHOLE_SHARE / holder.weight)
    end
end

-- The id of the permit that gets the next place, if any waits.
local function first_in_queue(name)
    local entry = first_entry(name .. ' single ')

    if not entry or load_limit(name).served_single then
        local busy = first_entry(name .. ' busy ')

        if busy and (not entry or tonumber(string.match(busy, ' busy (%d+)')) == 0) then
            entry = busy
        end
    end

    entry = entry and first_entry(name .. ' of ' .. last_word(entry) .. ' ')

    return entry and last_word(entry)
end
