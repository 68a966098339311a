-- For wrk: sends so many keys in turn, from a given one on, and prints its
-- results on one line.

local requests, turn = {}, 0

function init(args)
    turn = tonumber(args[2])

    for n = 1, tonumber(args[1]) do
        requests[n] = wrk.format(nil, nil, { ["X-Api-Key"] = ("sk_%064d"):format(n - 1) })
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function done(summary, latency)
    local errors = summary.errors

    print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
          errors.status, errors.connect + errors.read + errors.write + errors.timeout)
end
