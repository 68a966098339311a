-- Keeps the dates of the next plans that the accounts file gives none; see
-- sg_next_plan.h.
--
-- Needs   clock.lua
-- Keys    1  plan_dates: a hash by workspace.  Stored: "1 PLAN NEXT_PLAN TIME",
--            where 1 is the version and TIME is in seconds
-- Args    the operation, and then its own arguments:
--
--           date WORKSPACE PLAN NEXT_PLAN TIME   unless that change has a date
--           keep WORKSPACE...                    drops the dates of all others
--
-- Reply   to "date": the time that holds; to "keep": empty

local dates = KEYS[1]

if ARGV[1] == 'date' then
    local change = string.format('1 %s %s ', ARGV[3], ARGV[4])
    local stored = call('HGET', dates, ARGV[2]) or ''

    if string.sub(stored, 1, #change) ~= change then
        stored = change .. ARGV[5]
        call('HSET', dates, ARGV[2], stored)
    end

    return { tonumber(string.sub(stored, #change + 1)) }
end

local wanted, stored = {}, call('HGETALL', dates)

for i = 2, #ARGV - 1 do
    wanted[ARGV[i]] = true
end

for i = 1, #stored, 2 do
    if not wanted[stored[i]] then
        call('HDEL', dates, stored[i])
    end
end

return {}
