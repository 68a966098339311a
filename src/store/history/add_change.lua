-- Lists a change that was made elsewhere.
--
-- Needs   changes.lua
-- Keys    1  changes
-- Args    1  its JSON
--         2  its time in seconds, or 0 for the present
-- Reply   empty

list_change(KEYS[1], ARGV[1], ARGV[2] ~= '0' and ARGV[2] .. '000000' or nil)

return {}
