-- Reads a workspace's changes (changes.lua), newest first.
--
-- Needs   clock.lua
-- Keys    1  changes
-- Args    1  the earliest time, in microseconds
--         2  the time before which they end
--         3  how many at most
-- Reply   the members

return call('ZREVRANGEBYSCORE', KEYS[1], '(' .. ARGV[2], ARGV[1], 'LIMIT', 0, ARGV[3])
