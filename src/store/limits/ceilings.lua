-- Reads what the ceilings of a workspace's keys have taken; see charges.lua.
--
-- Needs   clock.lua, credits.lua
-- Keys    1  credits
--         2  reservations
--         3  ceilings
-- Args    1  the plan's monthly credits
--         2  the billing day
--         then the ids of ceilings
-- Reply   for each id, what it has used in this period and what it has reserved

local credits, reservations, ceilings = unpack(KEYS)
local account = read_account(credits, tonumber(ARGV[2]), tonumber(ARGV[1]))
local used, reserved, reply = {}, {}, {}

if call('HGET', ceilings, 'period') == digits[account.starts] then
    used = call('HMGET', ceilings, unpack(ARGV, 3, #ARGV - 1))
end

for _, name in ipairs(call('ZRANGEBYSCORE', reservations, '(' .. digits[now], '+inf')) do
    local ids, cost = string.match(name, ' ([%x,]+) (%d+)$')

    for id in string.gmatch(ids or '', '%x+') do
        reserved[id] = (reserved[id] or 0) + cost
    end
end

for i = 3, #ARGV - 1 do
    reply[#reply + 1] = tonumber(used[i - 2] or 0)
    reply[#reply + 1] = reserved[ARGV[i]] or 0
end

return reply
