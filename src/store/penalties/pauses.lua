-- Lists a workspace's paused hosts, or lifts one host's pause and forgets its
-- cuts.
--
-- Needs   clock.lua
-- Keys    those of cut.lua
-- Args    1  the host whose pause is to be lifted, or '' to list all
-- Reply   each paused host and its time left.  If a host was named, only that
--         one, or nothing if it was not paused

local cuts, cut_ends, pauses = unpack(KEYS)
local host = ARGV[1]
local paused = call('ZRANGEBYSCORE', pauses, now + 1, '+inf', 'WITHSCORES')
local reply = {}

for i = 1, #paused, 2 do
    if host == '' or host == paused[i] then
        reply[#reply + 1] = paused[i]
        reply[#reply + 1] = paused[i + 1] - now
    end
end

if host ~= '' and #reply > 0 then
    call('HDEL', cuts, host)
    call('ZREM', cut_ends, host)
    call('ZREM', pauses, host)
end

return reply
