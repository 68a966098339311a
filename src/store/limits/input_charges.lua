-- The members of a batch's recent charges; see batch_heartbeat.lua.  One is
-- "INDEX CREDITS".  If a refund would have to reach a key's ceilings or the
-- history too, it is "INDEX CREDITS CEILING_IDS<tab>ENTRY CREDITS": version 0.1.0
-- reads the credits from either end.
--
-- Needs   charges.lua

local function input_charge_name(index, amount, ceiling_ids, entry)
    local name = index .. ' ' .. amount

    if ceiling_ids == '' and entry == '' then
        return name
    end

    return name .. ' ' .. ceiling_ids .. '\t' .. entry .. ' ' .. amount
end

-- Gives back the charge of that name.
local function refund_input(credits, ceilings, journal, name)
    local ceiling_ids, entry = string.match(name, '^%d+ %d+ ([%x,]*)\t(.*) %d+$')

    charge(credits, ceilings, journal, digits[-string.match(name, '%d+$')], ceiling_ids or '',
           'r' .. time[1] .. time[2] .. '-' .. string.match(name, '^%d+'), '0', entry or '')
end
