-- The Idempotency-Keys of a workspace's scrapes.  A key is checked in the
-- scrape's admission and changed in its settlement, so it costs no round trip,
-- and cannot disagree with the charge.
--
-- "repeats" is a bounded hash, with its expiries in "repeats:ends".  Stored: it
-- has two kinds of field, whose values begin with the version 1.
--
--   KEY     "1 REQUEST PRICE STATE NUMBER TEXT", where KEY and REQUEST are
--           digests.  PRICE is what the first has paid, and so the most that
--           a repeat is spared.  The last three are one of
--             running   when it began         its reservation's name
--             paid      free repeats left
--             job       0                     the id of the job it has started
--   LEASE   "1 ROLE KEY REQUEST PRICE TIME KIND", until that lease is settled.
--           ROLE is "first" or "repeat", and KIND "scrape" or "job".
--
-- A key is in progress only while its reservation is live.  So it is renewed
-- with the lease, and comes free with it if a worker or a node dies.  The next
-- request with the key is then a first.  If the earlier one was only cut off and
-- is settled after all, whichever of the two is settled later is a free repeat.
--
-- A settlement finds its key through its lease.  So a worker can settle what a
-- dead one has left, and a settlement that is repeated changes nothing.
--
-- Needs   clock.lua, bounded.lua

-- Returns the steps for a request that has a key.
local function open_repeats(records, ends)
    local repeats = {}

    local function put(name, expires, ...)
        put_bounded(records, ends, SG_MAX_REPEAT_RECORDS, name, table.concat({ 1, ... }, ' '),
                    digits[expires])
    end

    local function remove(name)
        call('HDEL', records, name)
        call('ZREM', ends, name)
    end

    -- The key's record, if it has one that has not expired.
    local function find(key)
        local expires = tonumber(call('ZSCORE', ends, key)) or 0
        local request, price, state, number, text =
            string.match(expires > now and call('HGET', records, key) or '',
                         '^1 (%x+) (%d+) (%a+) (%d+) (.*)$')

        return request and { key = key, request = request, price = price, state = state,
                             number = tonumber(number), text = text, expires = expires }
    end

    local function add_free_repeats(record, change)
        put(record.key, record.expires, record.request, record.price, 'paid',
            record.number + change, '')
    end

    local function covers(record)
        return record.state == 'paid' and record.number > 0
    end

    -- "claim" is "KEY REQUEST PRICE TIME KIND".  Returns an admission's outcome.
    -- After IN_PROGRESS comes the ms to wait, and after JOB_STARTED, 0 and its id.
    function repeats.check(claim, reservations)
        local key, request = string.match(claim, '^(%x+) (%x+)')
        local record = find(key)

        if record and record.state == 'running'
            and (tonumber(call('ZSCORE', reservations, record.text)) or 0) <= now
        then
            record = nil
        end

        repeats.found = record

        if not record then
            return SG_ADMIT_PASSED
        elseif record.request ~= request then
            return SG_ADMIT_KEY_MISMATCH
        elseif record.state == 'running' then
            -- As long again as it has run, so that a client's waits double.
            return SG_ADMIT_IN_PROGRESS, math.max(math.min(now - record.number, SG_MAX_REPEAT_WAIT), 0)
        elseif record.state == 'job' then
            return SG_ADMIT_JOB_STARTED, 0, record.text
        end

        return covers(record) and SG_ADMIT_FREE_REPEAT or SG_ADMIT_PASSED
    end

    -- Notes that the request which was checked has been admitted.  A repeat that
    -- is charged is like any other scrape, and leaves no record.
    function repeats.begin(claim, lease, reservation)
        local key, request, price, lasts = string.match(claim, '^(%x+) (%x+) (%d+) (%d+)')
        local expires = now + lasts + SG_LONGEST_KEYED_SCRAPE

        if not repeats.found then
            put(key, expires, request, price, 'running', digits[now], reservation)
            put(lease, expires, 'first', claim)
        elseif covers(repeats.found) then
            add_free_repeats(repeats.found, -1)
            put(lease, expires, 'repeat', claim)
        end
    end

    -- "ending" is "unused " for a scrape that would be free in any case, and else
    -- "used PAID JOB", where the last two may be empty.  Returns the credits to take
    -- off the charge.  A gate does that itself for a repeat that it knows of.
    -- For an unused repeat, it also returns what the admission has waived.
    function repeats.settle(lease, ending)
        local used, paid, job = string.match(ending, '^(%a+) (%d*) ?(.*)$')
        local role, key, request, price, lasts, kind =
            string.match(call('HGET', records, lease) or '', '^1 (%a+) (%x+) (%x+) (%d+) (%d+) (%a+)$')

        if not role then
            return 0
        end

        local record = find(key)
        local same = record and record.request == request

        remove(lease)

        if used ~= 'used' then
            if same and role == 'repeat' and record.state == 'paid' then
                add_free_repeats(record, 1)
                return 0, record.price
            elseif same and string.match(record.text, '^%S*') == lease then
                remove(key)
            end
        elseif role == 'first' then
            if same and covers(record) then
                add_free_repeats(record, -1)
                return record.price
            elseif not record or (same and record.state == 'running') then
                put(key, now + lasts, request, paid ~= '' and paid or price,
                    kind == 'job' and 'job' or 'paid', kind == 'job' and 0 or SG_FREE_REPEATS, job)
            end
        end

        return 0
    end

    return repeats
end
