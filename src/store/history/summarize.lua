-- Empties a workspace's journal, or a part of a long one.
--
-- Needs   history.lua
-- Reply   1  1 if the journal is empty, else 0

-- The first call may end at midnight after only a few members.
return { (summarize() or summarize()) and 1 or 0 }
