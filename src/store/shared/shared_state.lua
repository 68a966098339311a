-- Tells how targets and pools stand.
--
-- Needs   permit_records.lua
-- Keys    1  permits; see permit_records.lua
-- Args    the targets' domains, or the pools' tags
-- Reply   three for each: the places held, the permits that wait, and the end of
--         its backoff in ms, or 0

local reply = {}

open_records(KEYS[1])

for i = 1, #ARGV - 1 do
    local limit = load_limit(ARGV[i])
    local ends = not limit.probe and limit.backoff_until or 0

    reply[3 * i - 2], reply[3 * i - 1] = limit.held, limit.waiting
    reply[3 * i] = ends > now_us and math.ceil(ends / 1000) or 0
end

return reply
