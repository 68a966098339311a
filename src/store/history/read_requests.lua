-- Reads some of a workspace's latest requests, the last to have changed first.
--
-- Needs   history.lua
-- Args    3  the earliest time of a change
--         4  the latest
--         5  how many of those requests to pass over
--         6  how many to read
-- Reply   1  1, or 0 if the journal has more and the call must be repeated
--         then for each request, the time of its last change and its record

if not summarize() then
    return { 0 }
end

local found = call('ZREVRANGEBYSCORE', request_order, ARGV[4], ARGV[3], 'WITHSCORES',
                   'LIMIT', ARGV[5], ARGV[6])
local reply, ids = { 1 }, {}

for i = 1, #found / 2 do
    ids[i] = found[2 * i - 1]
end

for i, record in ipairs(#ids > 0 and call('HMGET', requests, unpack(ids)) or {}) do
    reply[2 * i], reply[2 * i + 1] = tonumber(found[2 * i]), record or ''
end

return reply
