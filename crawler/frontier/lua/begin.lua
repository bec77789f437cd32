-- Replaces one crawl with the next. Follows rate_limits.lua.
--
-- ARGV[1]  the token of the crawl to replace
-- ARGV[2]  the new CrawlState, as JSON
-- ARGV[3]  its first EnqueueOperations, as JSON
-- ARGV[4]  "1" to keep the seen-set

if crawl.token ~= ARGV[1] then return end

local function delete_keys(...)
  for _, name in ipairs({ ... }) do call("UNLINK", prefix .. name) end
end

for _, name in ipairs(call("HKEYS", prefix .. "hosts")) do
  local old, host = get_host(name), create_host(name)
  for _, priority in ipairs(call("ZRANGE", prefix .. "levels:" .. name, 0, -1)) do
    delete_keys("queue:" .. name .. ":" .. priority)
  end
  delete_keys("levels:" .. name, "parked:" .. name, "due:" .. old.address, "size:" .. old.address)
  host.due, host.paused, host.revision = old.due, old.paused, old.revision
  host.reserved_by, host.reserved_until = old.reserved_by, old.reserved_until
  hosts[name] = host
end
for _, name in ipairs(call("HKEYS", prefix .. "addresses")) do
  local address = get_address(name)
  address.active, address.opening = 0, 0
end
for _, worker in ipairs(call("ZRANGE", prefix .. "workers", 0, -1)) do delete_keys("leases:" .. worker) end
delete_keys("due", "chores", "delayed", "marks", "claims", "tallies", "counters", "samples")
delete_keys("workers", "sequences", "busy")
if ARGV[4] ~= "1" then
  delete_keys("seen")
  for slice = 1, 64 do delete_keys("bloom:" .. slice) end
end

local paused = crawl.paused or false
crawl = cjson.decode(ARGV[2])
crawl.paused, crawl.started_at, crawl.progress_at = paused, now, now
for _, first in ipairs(cjson.decode(ARGV[3])) do apply_enqueue(unpack(first)) end
save_state()
