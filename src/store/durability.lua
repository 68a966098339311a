-- Shows the settings that credits depend on.
--
-- Keys    any, for a cluster to route by
-- Reply   whether the append-only file is off; whether keys may be evicted

local function info(section, pattern)
    local text = redis.pcall('INFO', section)

    return type(text) == 'string' and string.match(text, pattern)
end

local policy = info('memory', 'maxmemory_policy:([%w-]+)')

return {
    info('persistence', 'aof_enabled:0') and 1 or 0,
    policy and policy ~= 'noeviction' and 1 or 0,
}
