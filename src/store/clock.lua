-- Starts every script that must not run late.  Times are in ms on Redis's
-- clock; the last argument is the moment at which the caller stops waiting, or
-- is empty if the script sees to that itself.

local LATE = 'LATE the call was not run before its deadline'

local call, pack, unpack_from = redis.call, struct.pack, struct.unpack
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

if now > (tonumber(ARGV[#ARGV]) or now) then
    return redis.error_reply(LATE)
end

-- Numbers as text, which Redis takes faster.
local digits = setmetatable({}, { __index = function(all, n)
    all[n] = string.format('%d', n)
    return all[n]
end })

-- Makes a key last until then at least.
local function keep(key, expires)
    if call('PTTL', key) < expires - now then
        call('PEXPIREAT', key, expires)
    end
end
