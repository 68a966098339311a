-- Derives a workspace's events from its credits and its history, and keeps them
-- in its outbox until a gate has made tasks of them.  sg_visits.h has the whole
-- scheme.
--
-- Needs   clock.lua, history.lua, credits.lua, outbox.lua, closings.lua, credit_levels.lua
-- Keys    those of outbox.lua
-- Args    those of history.lua, then the operation and its own arguments:
--
--           visit MONTHLY_CREDITS OVERAGE BILLING_DAY REFUSED_COST FIRST_DAY
--           sent MEMBER...       removes those from the outbox
--
--         REFUSED_COST is that of a scrape which has just got 402, or 0.  Days
--         before FIRST_DAY are not announced; with 0, no day or period is.
-- Reply   to "visit": 1 if it should be repeated, else 0; the level that has
--                     been announced; then the members of the outbox
--         to "sent": empty

if ARGV[3] == 'sent' then
    call('ZREM', outbox, unpack(ARGV, 4, #ARGV - 1))
    return {}
end

-- It has never scraped, or has just been deleted.
if call('EXISTS', credits) == 0 then
    return { 0, SG_CREDITS_FINE }
end

local monthly, overage, anniversary = ARGV[4] + 0, ARGV[5] + 0, ARGV[6] + 0
local refused_cost, first_wanted = ARGV[7] + 0, ARGV[8] + 0

-- Reading the balance may close a period, which overwrites the one before.
local earlier = read_closed_period()
local account = read_balance(credits, reservations, monthly, anniversary)
local closed = read_closed_period()
local running = {
    starts = account.starts, ends = account.ends, used = account.used, overage = overage,
    limit = limit_of(math.max(monthly, math.min(account.monthly, account.used)), account.added),
}
local periods = { running, closed, earlier and earlier.starts < closed.starts and earlier or nil }
local complete = first_wanted == 0 or announce_closings(periods, first_wanted)

if running.limit and not announce_levels(running, account, monthly, refused_cost) then
    complete = false
end

return { complete and 0 or 1, state.level or SG_CREDITS_FINE, unpack(call('ZRANGE', outbox, 0, -1)) }
