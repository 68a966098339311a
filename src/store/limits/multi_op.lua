-- Runs the admissions and releases that a worker has gathered, in their order.
-- An operation that fails gets an error as its reply, and the others still run.
--
-- This script is on the path of every request, and its top level runs again
-- with each call.  The operations therefore share what they have read, and put
-- off some writes until the end: see the caches in admit.lua and credits.lua.
--
-- Needs   admit.lua, release.lua
-- Keys    those of the first operation, then those of the second, and so on
-- Args    one for each operation: a byte for its kind, a byte for the number of
--         its keys, and its packed values; see sg_multi_op.h
-- Reply   one element for each operation

local operations = {
    [SG_OPERATION_ADMIT] = admit,
    [SG_OPERATION_RELEASE] = release,
    [SG_OPERATION_SETTLE] = settle,
    [SG_OPERATION_REFUND] = refund,
}
local reply, first_key = {}, 1

for i = 1, #ARGV - 1 do
    local kind, key_count = string.byte(ARGV[i], 1, SG_OPERATION_HEADER_SIZE)
    local ok, result = pcall(operations[kind], ARGV[i],
                             unpack(KEYS, first_key, first_key + key_count - 1))

    -- A failed operation may have changed a key without updating the cache.
    if not ok then
        result = { err = result.err or result }
        cached = {}
    end

    reply[i], first_key = result, first_key + key_count
end

flush_budget()
flush_credits()

return reply
