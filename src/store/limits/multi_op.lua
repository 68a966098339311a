-- Runs the admissions and releases that a worker has gathered, in their order.
-- An operation that fails gets an error as its reply, and the others still run.
--
-- This script is on the path of every request, and its top level runs again
-- with each call.  The operations therefore share what they have read, and put
-- off some writes until the end: see the caches in admit.lua and credits.lua.
-- A call is also sent to the first of the variants below that has all the
-- features it needs; see tools/embed.
--
-- Needs   admit.lua, release.lua
-- Keys    those of all operations.  An operation's values have the position of
--         each of its keys, or 0 for one that is absent
-- Args    one for each operation: a byte for its kind, and its packed values;
--         see sg_multi_op.h
-- Reply   one element for each operation; for only one, that element alone
--
-- Variant release
-- Variant admit
-- Variant admit, queue
-- Variant admit, release
-- Variant settle, credits
-- Variant admit, credits
-- Variant admit, credits, queue

local reply = { false }

for i = 1, #ARGV - 1 do
    local kind, operation = string.byte(ARGV[i])

    if kind == SG_OPERATION_ADMIT then -- SG_FEATURE_ADMIT
        operation = admit
    elseif kind == SG_OPERATION_RELEASE then -- SG_FEATURE_RELEASE
        operation = release
    elseif kind == SG_OPERATION_SETTLE then -- SG_FEATURE_SETTLE
        operation = settle
    elseif kind == SG_OPERATION_REFUND then -- rare
        operation = refund
    end

    local ok, result = pcall(operation, ARGV[i], 2)

    -- A failed operation may have changed a key without updating the cache.
    if not ok then
        result = { err = result.err or result }
        cached = {}
    end

    reply[i] = result
end

if pending_budget then -- SG_FEATURE_ADMIT
    call('SET', pending_budget, pending_windows, 'KEEPTTL')
end

if pending_credits then -- SG_FEATURE_CREDITS
    flush_credits()
end

return reply[2] and reply or reply[1]
