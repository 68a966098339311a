-- Looks an id up among a workspace's latest requests and jobs.
--
-- Needs   history.lua
-- Args    3  the id
-- Reply   1  1, or 0 if the journal has more and the call must be repeated
--         2  the request's record, or ''
--         3  the job's record, or ''

if not summarize() then
    return { 0 }
end

return { 1, call('HGET', requests, ARGV[3]) or '', call('HGET', jobs, ARGV[3]) or '' }
