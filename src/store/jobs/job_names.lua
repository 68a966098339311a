-- Which job a backend's id names.  A backend may give an id out again, and two
-- servers may give out the same one, so a name can have several tasks.
--
-- Invariant: of the tasks that have a name, no two are in one job store.  The
-- later of two displaces the earlier, which loses the name and ends.
--
-- A task that has shared its name with one that may be in another store is
-- "contested".  A request for it must reach its own store, or none.  The mark
-- stays when the other task goes, since the backend may still have that job.
--
-- Needs   schedule.lua
-- Keys    those of schedule.lua

-- Tasks that have one name.  Beyond this, the oldest is displaced.
local MAX_NAMESAKES = 256

-- Returns the spec of a watch.  One that a gate of 0.1.0 has stored does not
-- name its server, but its URL does if that has an IP address.
local function place_of(task)
    local spec = cjson.decode(task.spec)

    spec.server = spec.server or (spec.socket and 'unix:' .. spec.socket)
        or string.match(spec.url, '^%a+://([%d.:]+)/')
        or string.match(spec.url, '^%a+://(%[[^/]+)/')

    return spec
end

-- "localhost" is two servers to nginx, though one process answers for both.
local function canonical(server)
    return server and (string.gsub(server, '^%[::1%]', '127.0.0.1'))
end

local function is_same_store(a, b)
    return (a.server and canonical(a.server) == canonical(b.server))
        or (a.upstream == b.upstream and (a.shared or b.shared))
end

-- Where it cannot be told, one job must go so that nobody reads another's.  Two
-- watches with one URL would also follow the same job.
local function may_be_same_store(a, b)
    return not (a.server and b.server)
        or (a.url == b.url and a.socket == b.socket)
        or (a.shared and not b.upstream) or (b.shared and not a.upstream)
end

-- Takes the name from a task, and has a runner end it at once.  The task lease
-- of a poll in flight ends, so the charge is from a poll before this moment.
-- The caller must store the task.
local function displace(task)
    drop_name(task)
    task.displaced = true

    if task.finished then
        return
    end

    -- With these, any runner ends the job and reads no cost from its status.
    -- Of two members with one name, the later counts.  The spec is not encoded
    -- anew, because cjson would round its numbers.
    task.spec = string.sub(task.spec, 1, -2) .. ',"timeout":-1e15,"cost_field":""}'
    schedule(task, 0)
end

-- Marks and displaces what must be, of two tasks that have one name.
local function settle_namesakes(earlier, later)
    local a, b = place_of(earlier), place_of(later)
    local same = is_same_store(a, b)

    if same then
        later.contested = later.contested or earlier.contested
        later.read_only = later.read_only or earlier.read_only
    else
        for _, task in ipairs({ earlier, later }) do
            task.contested = true
            task.read_only = task.read_only or a.unlisted or b.unlisted
        end
    end

    if same or may_be_same_store(a, b) then
        displace(earlier)
    end
end

-- Makes a task one of those that its name finds.  "is_latest" says that its id
-- has only just been given out.  The caller must store the task.
local function take_name(task, is_latest)
    local ids = named_tasks(task.name)

    task.named = true

    for i, id in ipairs(ids) do
        -- Each is loaded only now, since displacing one may change another.
        local other = id ~= task.id and not task.displaced and load_task(id)

        if other then
            if is_latest or other.created <= task.created then
                settle_namesakes(other, task)
            else
                settle_namesakes(task, other)
            end

            if i <= #ids + 1 - MAX_NAMESAKES and not other.displaced then
                displace(other)
            end

            store_task(other)
        end
    end

    if not task.displaced then
        ids = named_tasks(task.name, task.id)
        ids[#ids + 1] = task.id
        store_named_tasks(task.name, ids)
    end
end

-- Returns the workspace's tasks of that name, the latest first.
local function find_named(name, workspace)
    local found = {}

    for _, id in ipairs(named_tasks(name)) do
        local task = load_task(id)

        if task and task.workspace == workspace then
            table.insert(found, 1, task)
        end
    end

    return found
end
