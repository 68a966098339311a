-- Begins every script that reads the time or must not run late.  All times are
-- in ms on Redis's clock, unless a script says otherwise.
--
-- The last argument of every script is its deadline: the moment at which the
-- caller stops waiting.  A script that starts later does nothing, because the
-- caller has by then decided without it.  The argument is empty for
-- multi_op.lua, where each admission has its own deadline.  The headers of the
-- scripts do not list this argument.

local LATE = 'LATE the call was not run before its deadline'

local call, pack, unpack_from = redis.call, struct.pack, struct.unpack
local time = call('TIME')
local now = time[1] * 1000 + time[2] / 1000

now = now - now % 1

if ARGV[#ARGV] ~= '' and now > (tonumber(ARGV[#ARGV]) or now) then
    return redis.error_reply(LATE)
end

-- digits[n] is n as a decimal string.  Redis takes a string faster than it
-- converts a number.
local digits = setmetatable({}, { __index = function(cache, n)
    local text = string.format('%d', n)

    cache[n] = text

    return text
end })

-- Sets the key's expiry to that time, unless it expires later already.
local function extend_expiry(key, expires)
    if call('PTTL', key) < expires - now then
        call('PEXPIREAT', key, digits[expires])
    end
end
