-- Tells when a workspace's running period ends.  It needs no plan, and makes no
-- account for a workspace that has none.
--
-- Needs   clock.lua, calendar.lua, credits.lua
-- Keys    1  credits
-- Args    1  the billing day
-- Reply   1  the time, in seconds

local credits, day = KEYS[1], tonumber(ARGV[1])

if call('EXISTS', credits) == 1 then
    return { read_account(credits, day).ends }
end

return { (select(2, billing_month(math.floor(now / 1000), day))) }
