-- Decides when a runner is asked to scan the spool for what Redis has lost.
--
-- A replica that takes over, or a server that restarts, lacks some suffix of the
-- writes.  The record of the last scan is one of those writes.  So whatever
-- record Redis has, it also has all that this scan restored, and the next scan
-- need only look at the directories that have changed since.  With no record it
-- looks at all of them.
--
-- A loss shows as another replication id, which every promotion and restart
-- brings.  It begins a new epoch, and a scan counts only for the epoch in which
-- it began.
--
-- Needs   schedule.lua
-- Keys    after those of schedule.lua, scan: a hash with these fields:
--
--   server     the replication id, or '' if INFO may not be used
--   epoch      when that was first seen
--   failover   the same, unless Redis was empty then
--   ask        when a runner is to be asked next
--   wanted     when one was first asked for a scan that has not finished
--   covered    when the last finished scan began
--   full       when the last finished scan of all directories began

local scan_record = KEYS[#KEYS]

-- A runner that makes no progress for so many ms has died, or is of 0.1.0.
local SCAN_PATIENCE = 5000

local function replication_id()
    local text = redis.pcall('INFO', 'replication')

    return type(text) == 'string' and string.match(text, 'master_replid:(%x+)') or ''
end

-- Returns the record, with numbers, after noting any loss in it.
local function read_scan_record()
    local server, fields = replication_id(), call('HGETALL', scan_record)
    local record = {}

    for i = 1, #fields, 2 do
        record[fields[i]] = fields[i] == 'server' and fields[i + 1] or tonumber(fields[i + 1])
    end

    if record.server ~= server then
        record.epoch, record.ask, record.wanted = now, now, now
        record.failover = record.server and now or 0
        call('HSET', scan_record, 'server', server, 'epoch', now, 'failover', record.failover,
             'ask', now, 'wanted', now)
    end

    return record
end

local function ask_for_scan_in(delay)
    call('HSET', scan_record, 'ask', now + delay)
end

-- For a loss that is no suffix of the writes.  A scan that is under way may have
-- passed that task, so it no longer counts, and is followed by another.
local function ask_for_full_scan()
    call('HINCRBY', scan_record, 'epoch', 1)
    call('HDEL', scan_record, 'full')

    if call('HSETNX', scan_record, 'wanted', now) == 1 then
        ask_for_scan_in(0)
    end
end
