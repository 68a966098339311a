-- Runs the admissions and releases that a worker has gathered, in their
-- order.  One that fails holds up no other.
--
-- Needs   admit.lua, release.lua
-- Keys    those of all operations
-- Args    the operations, as sg_multi_op.h has them
-- Reply   that of each

local operations = {
    [SG_OPERATION_ADMIT] = admit,
    [SG_OPERATION_RELEASE] = release,
    [SG_OPERATION_SETTLE] = settle,
}
local reply, key = {}, 1

for i = 1, #ARGV - 1 do
    local kind, keys = string.byte(ARGV[i], 1, SG_OPERATION_HEADER_SIZE)
    local done, result = pcall(operations[kind], ARGV[i], unpack(KEYS, key, key + keys - 1))

    if not done then
        result = { err = result.err or result }
        known = {}
    end

    reply[i], key = result, key + keys
end

store_budget()
post()

return reply
