-- Starts every script that must not run late.  Times are in ms on Redis's
-- clock; the last argument is the moment at which the caller stops waiting.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

if now > tonumber(ARGV[#ARGV]) then
    return redis.error_reply('LATE the call was not run before its deadline')
end

-- Makes a key last until then at least.
local function keep(key, expires)
    if redis.call('PTTL', key) < expires - now then
        redis.call('PEXPIREAT', key, expires)
    end
end
