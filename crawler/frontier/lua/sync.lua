-- Applies one SyncRequest and returns its SyncResponse as JSON; protocol.py describes both. Follows rate_limits.lua.
--
-- ARGV[1]     the SyncRequest, as JSON
-- ARGV[2..5]  FAIRNESS_INTERVAL, IP_BACKOFF_WINDOW, SAMPLE_INTERVAL and MAX_SAMPLES

local request = cjson.decode(ARGV[1])
local fairness_interval, ip_backoff_window = tonumber(ARGV[2]), tonumber(ARGV[3])
local worker = request.worker
local own_leases = prefix .. "leases:" .. worker
address_delay, address_limit = request.address_delay, request.address_limit

local is_in_sequence = worker == ""
  or tonumber(call("HGET", prefix .. "sequences", worker) or 0) == request.sequence - 1
if crawl.token == "" or crawl.token ~= request.crawl or not is_in_sequence then
  return cjson.encode({ now = now, crawl = crawl, accepted = false })
end
-- At maxmemory an operator can still pause and stop the crawl, and its workers can then leave.
if worker == "" or crawl.state ~= "running" then ignore_maxmemory() end
if worker ~= "" then
  call("HSET", prefix .. "sequences", worker, request.sequence)
  call("ZADD", prefix .. "workers", now + request.lease_timeout, worker)
  call(request.busy and "SADD" or "SREM", prefix .. "busy", worker)
  call("ZREM", prefix .. "unconfirmed", worker)
end

local function unblock_rate_limiters(lease, sent)
  local host, address = get_host(lease.host), get_address(lease.address)
  host.opening, address.opening = host.opening - lease.shuts_host, address.opening - lease.shuts_address
  if sent then
    apply_delay(host, get_delay(host) * lease.shuts_host)
    apply_delay(address, address_delay * lease.shuts_address)
  end
  lease.shuts_host, lease.shuts_address = 0, 0
end

local function clear_slots(lease, sent)
  if not lease.active then return end
  unblock_rate_limiters(lease, sent)
  local host, address = get_host(lease.host), get_address(lease.address)
  host.active, address.active, lease.active = host.active - 1, address.active - 1, false
  if sent and host.limit == 1 then apply_delay(host, get_delay(host)) end
end

local function change_lease(token, change)
  local stored = call("HGET", own_leases, token)
  if not stored then return end
  local lease = cjson.decode(stored)
  change(lease)
  call("HSET", own_leases, token, cjson.encode(lease))
end

local function update_host_metadata(name, key, value, address, minimum_delay)
  local host = get_host(name)
  call("HSET", prefix .. "notes:" .. name, key, value)
  if address ~= "" then
    unindex_host(host)
    host.address = address
  end
  if minimum_delay > host.floor then
    host.floor = minimum_delay
    apply_delay(host, minimum_delay)
  end
  for _ = 1, host.parked do
    local priority, entry = call("RPOP", prefix .. "parked:" .. name):match("(%S+) (.*)")
    enqueue("LPUSH", name, priority, entry)
  end
  host.revision, host.parked = host.revision + 1, 0
end

local function release_slot(token, delay, limit, wait, ip_backoff, latency_stats, is_page, sent)
  change_lease(token, function(lease)
    if not lease.active or not sent then return clear_slots(lease, false) end
    local host, address = get_host(lease.host), get_address(lease.address)
    host.delay, host.pace = delay, latency_stats
    clear_slots(lease, true)
    host.limit = limit
    apply_delay(host, wait)
    if ip_backoff > 0 and lease.address ~= "" then
      if address.strained ~= host.name and now - address.strained_at < ip_backoff_window then
        apply_delay(address, ip_backoff)
      end
      address.strained, address.strained_at = host.name, now
    end
    if is_page then host.pages, crawl.progress_at = host.pages + 1, now end
  end)
end

local function complete_lease(token, action, counters, id, payload, wait, revision)
  local stored = call("HGET", own_leases, token)
  if not stored then return end
  local lease = cjson.decode(stored)
  call("HDEL", own_leases, token)
  crawl.leased = crawl.leased - 1
  clear_slots(lease, false)
  local entry = payload == "" and lease.entry or lease.entry:sub(1, 1) .. payload
  if action == "reopen" and payload ~= "" and call("HGET", prefix .. "marks", id) ~= "doubted" then
    action = "retry"
  end
  if action == "ack" or action == "reopen" then
    if action == "reopen" then call("HSET", prefix .. "marks", id, "reopened") end
    for _, counter in ipairs(counters) do call("HINCRBY", prefix .. "counters", counter, 1) end
    crawl.done = crawl.done + 1
  elseif action == "park" and get_host(lease.host).revision == revision then
    get_host(lease.host).parked = call("RPUSH", prefix .. "parked:" .. lease.host, lease.priority .. " " .. entry)
  elseif wait > 0 then
    call("ZADD", prefix .. "delayed", now + wait, cjson.encode({ token, lease.host, lease.priority, entry }))
  else
    enqueue("LPUSH", lease.host, lease.priority, entry)
  end
end

local function remove_worker(name, crashed)
  for _, stored in ipairs(call("HVALS", prefix .. "leases:" .. name)) do
    local lease = cjson.decode(stored)
    local crashes = math.min(9, tonumber(lease.entry:sub(1, 1)) + (crashed and 1 or 0))
    clear_slots(lease, true)
    enqueue("LPUSH", lease.host, lease.priority, crashes .. lease.entry:sub(2))
    crawl.leased = crawl.leased - 1
  end
  call("DEL", prefix .. "leases:" .. name)
  call("ZREM", prefix .. "workers", name)
  call("HDEL", prefix .. "sequences", name)
  call("SREM", prefix .. "busy", name)
end

local leases = {}

local function create_lease(lease, revision, latency_stats, pages)
  crawl.tokens = crawl.tokens + 1
  local token = crawl.tokens
  local crashes, awaits_start = tonumber(lease.entry:sub(1, 1)), lease.shuts_host + lease.shuts_address > 0
  call("HSET", own_leases, token, cjson.encode(lease))
  crawl.leased = crawl.leased + 1
  leases[#leases + 1] = {
    token, lease.host, lease.entry:sub(2), crashes, revision, latency_stats, pages, awaits_start,
  }
end

-- Chooses among the hosts of an address. The largest determines the crawl's duration, so it is preferred.
local function choose_host(name, address)
  if name ~= "" and address_delay + address_limit > 0 then
    for rank, candidate in ipairs(call("ZREVRANGE", prefix .. "size:" .. name, 0, 31)) do
      if tonumber(call("ZSCORE", prefix .. "due:" .. name, candidate)) <= now then
        local host = get_host(candidate)
        -- The largest host is exempt from the rotation if its own delay leaves slots for the others.
        if rank == 1 and get_delay(host) > 2 * address_delay then return host end
        address.turn = (address.turn + 1) % fairness_interval
        if address.turn ~= 0 then return host end
        break
      end
    end
  end
  return get_host(call("ZRANGE", prefix .. "due:" .. name, 0, 0)[1])
end

local function lease_task(name)
  local address = get_address(name)
  if name ~= "" and address_limit > 0 and address.active >= address_limit then return end
  local host = choose_host(name, address)
  local priority, entry = dequeue(host)
  local lease = {
    host = host.name, address = name, priority = priority, entry = entry, active = true,
    shuts_host = get_delay(host) > 0 and 1 or 0,
    shuts_address = name ~= "" and address_delay > 0 and 1 or 0,
  }
  create_lease(lease, host.revision, host.pace, host.pages + host.active)
  host.due, host.active, host.opening = now, host.active + 1, host.opening + lease.shuts_host
  address.due, address.active, address.opening = now, address.active + 1, address.opening + lease.shuts_address
end

for _, item in ipairs(request.metadata_updates) do update_host_metadata(unpack(item)) end
for _, item in ipairs(request.host_delays) do
  if item[1] == "" then
    crawl.held_until = math.max(crawl.held_until, now + item[2])
  else
    apply_delay(get_host(item[1]), item[2])
  end
end
for _, item in ipairs(request.pauses) do (item[1] == "" and crawl or get_host(item[1])).paused = item[2] end
local duplicate_count = crawl.admitted
for _, item in ipairs(request.enqueues) do
  apply_enqueue(unpack(item))
  if item[3] ~= "" then duplicate_count = duplicate_count + 1 end
end
duplicate_count = duplicate_count - crawl.admitted
for _, token in ipairs(request.starts) do
  change_lease(token, function(lease) unblock_rate_limiters(lease, true) end)
end
for _, item in ipairs(request.releases) do release_slot(unpack(item)) end
for _, item in ipairs(request.completions) do complete_lease(unpack(item)) end

local stored_values = {}
for index, item in ipairs(request.set_if_absent) do
  local was_set = call("HSETNX", prefix .. "claims", item[1], item[2]) == 1
  stored_values[index] = was_set and item[2] or call("HGET", prefix .. "claims", item[1])
end
for _, item in ipairs(request.counter_increments) do
  if item[2] == 0 then
    call("HDEL", prefix .. "tallies", item[1])
  else
    call("HINCRBY", prefix .. "tallies", item[1], item[2])
  end
end

for _, item in ipairs(request.departures) do
  remove_worker(unpack(item))
  call("ZREM", prefix .. "unconfirmed", item[1])
end
local is_recovering = update_recovery()
if not is_recovering then
  for _, name in ipairs(call("ZRANGEBYSCORE", prefix .. "workers", 0, now)) do remove_worker(name, true) end
end
for _, stored in ipairs(call("ZRANGEBYSCORE", prefix .. "delayed", 0, now, "LIMIT", 0, 1000)) do
  call("ZREM", prefix .. "delayed", stored)
  enqueue("LPUSH", unpack(cjson.decode(stored), 2))
end

local drained = crawl.admitted == crawl.done and call("EXISTS", prefix .. "busy") == 0
local ended = crawl.state == "damaged" or crawl.state == "finished" and request.state ~= "running"
if request.state ~= "" and not ended and (drained or request.state ~= "finished") then
  crawl.state, crawl.ended_at = request.state, request.state == "running" and 0 or now
end
if now - crawl.sampled_at >= tonumber(ARGV[4]) then
  crawl.sampled_at = now
  local page_count = tonumber(call("HGET", prefix .. "counters", "pages") or 0)
  call("RPUSH", prefix .. "samples", cjson.encode({ now, page_count }))
  call("LTRIM", prefix .. "samples", -tonumber(ARGV[5]), -1)
end

local wait = -1
if crawl.state == "running" and request.lease_count > 0 and not crawl.paused and not is_recovering then
  update_indexes()
  while #leases < request.lease_count and now >= crawl.held_until do
    local due = call("ZRANGEBYSCORE", prefix .. "due", 0, now, "LIMIT", 0, request.lease_count - #leases)
    if #due == 0 then break end
    for _, name in ipairs(due) do lease_task(name) end
    update_indexes()
  end
  local first = call("ZRANGE", prefix .. "due", 0, 0, "WITHSCORES")[2]
  if first then wait = math.max(tonumber(first), crawl.held_until, now) - now end
end
local maintenance_task = crawl.state == "running" and request.lease_maintenance_task
  and call("LPOP", prefix .. "chores")
if maintenance_task then
  create_lease({ host = "", priority = 0, entry = maintenance_task, shuts_host = 0, shuts_address = 0 }, 0, "", 0)
end

save_state()
return cjson.encode({
  now = now, crawl = crawl, accepted = true, leases = leases, stored_values = stored_values,
  wait = wait, drained = drained, duplicate_count = duplicate_count,
})
