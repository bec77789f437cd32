-- Starts a recovery if this server is new to the frontier. Each connection runs it first. Follows rate_limits.lua.
--
-- ARGV[1]  Sentinel's configuration epoch, or 0
-- ARGV[2]  the minimum duration of a recovery
-- ARGV[3]  how long a recovery waits for a worker
--
-- After a failover or restart, the latest leases and delays may be missing, and a worker may still be leasing from
-- the old primary. Nothing is leased until every known worker has synced here or left; see `update_recovery`.

local info = redis.pcall("INFO", "replication")
local server = ARGV[1] .. ":" .. (type(info) == "string" and info:match("master_replid:(%x+)") or "")
if call("SISMEMBER", prefix .. "servers", server) == 1 then return end

ignore_maxmemory()
call("SADD", prefix .. "servers", server)
if crawl.token == "" or call("SCARD", prefix .. "servers") == 1 then return end
call("ZADD", prefix .. "unconfirmed", now + ARGV[2], "")
for _, worker in ipairs(call("ZRANGE", prefix .. "workers", 0, -1)) do
  call("ZADD", prefix .. "unconfirmed", now + ARGV[3], worker)
end
