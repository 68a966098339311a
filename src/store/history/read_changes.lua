-- Reads a workspace's changes, newest first.
--
-- Needs   changes.lua
-- Keys    1  changes
-- Args    1  the earliest time, in microseconds
--         2  the time before which they end
--         3  how many at most
-- Reply   the members

return changes_between(KEYS[1], ARGV[1], ARGV[2], ARGV[3])
