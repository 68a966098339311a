-- What one would write with lua-nginx-module to share a window and a
-- concurrency limit between nodes: keys in memory, pooled connections, one
-- script call to admit, and one command to release.

local redis = require("nginx.redis")

local ADMIT = [[
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], 10000) end
if count > tonumber(ARGV[1]) then return 1 end
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now)
if redis.call('ZCARD', KEYS[2]) >= tonumber(ARGV[2]) then return 2 end
redis.call('ZADD', KEYS[2], now + 10000, ARGV[3])
redis.call('PEXPIRE', KEYS[2], 10000)
return 0]]

local peer, accounts, serial, port, sha = {}, {}, 0, nil, nil

function peer.configure(redis_port, keys)
    port = redis_port

    for n = 0, keys - 1 do
        accounts[("sk_%064d"):format(n)] = { "window:" .. n, "leases:" .. n }
    end
end

local function connect()
    local red = redis:new()
    assert(red:connect("127.0.0.1", port, { pool_size = 256 }))
    return red
end

function peer.admit()
    local account = accounts[ngx.var.http_x_api_key]

    if not account then
        return ngx.exit(401)
    end

    serial = serial + 1

    local red, lease = connect(), ngx.worker.pid() .. "-" .. serial
    sha = sha or assert(red:script("load", ADMIT))

    local outcome = assert(red:evalsha(sha, 2, account[1], account[2],
                                       1000000000, 20000, lease))
    red:set_keepalive()

    if outcome ~= 0 then
        return ngx.exit(429)
    end

    ngx.ctx.held = { account[2], lease }
end

local function free(_, held)
    local red = connect()
    assert(red:zrem(held[1], held[2]))
    red:set_keepalive()
end

-- The log phase has no sockets.
function peer.release()
    if ngx.ctx.held then
        assert(ngx.timer.at(0, free, ngx.ctx.held))
    end
end

return peer
