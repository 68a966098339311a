-- Reads the settings of Redis that decide whether it may lose credits.  A
-- setting that INFO does not show counts as safe.
--
-- Keys    1  any key; it is not used, but a cluster routes the call by it
-- Reply   1  1 if the append-only file is off, else 0
--         2  1 if keys may be evicted, else 0

local function info(section, pattern)
    local text = redis.pcall('INFO', section)

    return type(text) == 'string' and string.match(text, pattern)
end

local policy = info('memory', 'maxmemory_policy:([%w-]+)') or 'noeviction'

return {
    info('persistence', 'aof_enabled:0') and 1 or 0,
    policy ~= 'noeviction' and 1 or 0,
}
