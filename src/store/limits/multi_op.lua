-- Runs the admissions and releases that a worker has gathered, in their
-- order.  One that fails holds up no other.
--
-- Needs   admit.lua, release.lua
-- Keys    those of all operations
-- Args    the operations, as sg_layout.h has them
-- Reply   that of each

local operations = { admit, release, settle }
local reply, key = {}, 1

for i = 1, #ARGV - 1 do
    local kind, keys = string.byte(ARGV[i], 1, 2)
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
