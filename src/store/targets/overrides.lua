-- Reads and changes the overrides of targets.  They are one text, as
-- core/inspect/sg_override.h describes it.  Its version is the time of the last
-- change in microseconds, so that none is used twice if Redis loses its data.
--
-- Needs   clock.lua
-- Keys    1  a hash with "version" and "text"
-- Args    the operation, the version that the node has, and then:
--
--           read
--           restore TEXT       only if Redis has no overrides
--           set DOMAIN LINE    an empty line lifts the override
--
-- Reply   the node's version; Redis's, or 0 if it has none; the text, unless the
--         node has that version; and to "set", an sg_override_change_e

local key, operation, known = KEYS[1], ARGV[1], tonumber(ARGV[2])
local version = tonumber(call('HGET', key, 'version') or 0)

if operation == 'restore' and version == 0 then
    version = known
    call('HSET', key, 'version', ARGV[2], 'text', ARGV[3])
end

if operation ~= 'set' then
    return { known, version, version ~= known and call('HGET', key, 'text') or '' }
end

local text, line = call('HGET', key, 'text') or '', ARGV[4]
local first = string.find(text, '\n' .. ARGV[3] .. ' ', 1, true)

if first then
    local next_line = string.find(text, '\n', first + 1, true) or #text + 1

    text = string.sub(text, 1, first - 1) .. line .. string.sub(text, next_line)

elseif line == '' then
    return { known, version, text, SG_OVERRIDE_ABSENT }

elseif select(2, string.gsub(text, '\n', '\n')) >= SG_OVERRIDES_MAX then
    return { known, version, text, SG_OVERRIDE_NO_ROOM }

else
    text = text .. line
end

version = math.max(version + 1, time[1] * 1000000 + time[2])
call('HSET', key, 'version', digits[version], 'text', text)

return { known, version, text, SG_OVERRIDE_CHANGED }
