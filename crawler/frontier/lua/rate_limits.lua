-- Hosts, addresses and queues, which the other scripts share.
--
-- KEYS[1]  the crawl's record. Every other key starts with the same prefix:
--   hosts, addresses   hashes of JSON records
--   due                addresses that have work and a free slot, by when they are due
--   due:ADDRESS        the same for that address's hosts; size:ADDRESS sorts them by HostState.size
--   queue:HOST:N       a list of entries of priority N; levels:HOST holds those N
--   parked:HOST, delayed, chores, leases:WORKER   deferred, delayed, maintenance and leased entries
--   servers, unconfirmed   the servers that have held these keys, and the workers that a recovery waits for
-- An entry is one digit, its number of crashes, and then its payload.

local call = redis.call
local prefix = KEYS[1]:sub(1, -#"crawl" - 1)
local time = call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local crawl = cjson.decode(call("GET", KEYS[1]) or '{"token": ""}')
local address_delay, address_limit = 0, 0
local hosts, addresses, changed_hosts, changed_addresses = {}, {}, {}, {}

local function create_host(name)
  return {
    name = name, address = "", due = 0, delay = 0, floor = 0, limit = 1, active = 0, opening = 0,
    queued = 0, parked = 0, pages = 0, revision = 0, pace = "", paused = false,
  }
end

local function get_host(name)
  if not hosts[name] then
    local stored = call("HGET", prefix .. "hosts", name)
    hosts[name] = stored and cjson.decode(stored) or create_host(name)
  end
  changed_hosts[name] = true
  return hosts[name]
end

local function get_address(name)
  if not addresses[name] then
    local stored = call("HGET", prefix .. "addresses", name)
    addresses[name] = stored and cjson.decode(stored)
      or { due = 0, active = 0, opening = 0, turn = 0, strained = "", strained_at = 0 }
  end
  changed_addresses[name] = true
  return addresses[name]
end

-- One more millisecond, because `now` is rounded down.
local function apply_delay(limiter, wait)
  if wait > 0 then limiter.due = math.max(limiter.due, now + wait + 1) end
end

local function get_due(limiter)
  return math.max(limiter.due, limiter.reserved_until or 0)
end

local function get_delay(host)
  return math.max(host.delay, host.floor)
end

local function get_size(host)
  return (host.queued + math.floor(50 * host.queued / (1 + 5 * host.pages))) * math.max(get_delay(host), 1000)
end

local function unindex_host(host)
  call("ZREM", prefix .. "due:" .. host.address, host.name)
  call("ZREM", prefix .. "size:" .. host.address, host.name)
  get_address(host.address)
end

-- Updates the sorted sets from the changed records.
local function update_indexes()
  for name in pairs(changed_hosts) do
    local host = hosts[name]
    if host.queued > 0 and host.active < host.limit and host.opening == 0 and not host.paused then
      call("ZADD", prefix .. "due:" .. host.address, get_due(host), name)
      call("ZADD", prefix .. "size:" .. host.address, get_size(host), name)
      get_address(host.address)
    else
      unindex_host(host)
    end
  end
  for name in pairs(changed_addresses) do
    local address = addresses[name]
    local free = name == "" or address.opening == 0 and (address_limit == 0 or address.active < address_limit)
    local first = free and call("ZRANGE", prefix .. "due:" .. name, 0, 0, "WITHSCORES")[2]
    if first then
      call("ZADD", prefix .. "due", math.max(get_due(address), tonumber(first)), name)
    else
      call("ZREM", prefix .. "due", name)
    end
  end
  changed_hosts, changed_addresses = {}, {}
end

local function save_state()
  update_indexes()
  for name, host in pairs(hosts) do call("HSET", prefix .. "hosts", name, cjson.encode(host)) end
  for name, address in pairs(addresses) do call("HSET", prefix .. "addresses", name, cjson.encode(address)) end
  call("SET", KEYS[1], cjson.encode(crawl))
end

-- Returns whether a recovery is running; see register_server.lua. A request may have been sent at any time before its
-- end, so every delay starts again then.
local function update_recovery()
  if call("EXISTS", prefix .. "unconfirmed") == 0 then return false end
  if call("ZCOUNT", prefix .. "unconfirmed", now, "+inf") > 0 then return true end
  call("DEL", prefix .. "unconfirmed")
  for _, name in ipairs(call("HKEYS", prefix .. "hosts")) do
    local host = get_host(name)
    apply_delay(host, get_delay(host))
    if host.address ~= "" then apply_delay(get_address(host.address), address_delay) end
  end
  return false
end

-- `command` is RPUSH for the back of the queue, or LPUSH for its front.
local function enqueue(command, name, priority, entry)
  if name == "" then return call(command, prefix .. "chores", entry) end
  local host = get_host(name)
  if call(command, prefix .. "queue:" .. name .. ":" .. priority, entry) == 1 then
    call("ZADD", prefix .. "levels:" .. name, priority, priority)
  end
  host.queued = host.queued + 1
end

local function dequeue(host)
  local levels = prefix .. "levels:" .. host.name
  local priority = call("ZRANGE", levels, -1, -1)[1]
  local queue = prefix .. "queue:" .. host.name .. ":" .. priority
  local entry = call("LPOP", queue)
  if call("EXISTS", queue) == 0 then call("ZREM", levels, priority) end
  host.queued = host.queued - 1
  return priority, entry
end

local function mark_seen(id, bits)
  if #bits == 0 then
    -- Hexadecimal digits are packed, which saves a fifth of a queued URL's memory.
    local packed = #id == 24 and not id:find("%X")
      and struct.pack(">I4I4I4", tonumber(id:sub(1, 8), 16), tonumber(id:sub(9, 16), 16), tonumber(id:sub(17), 16))
    return call("SADD", prefix .. "seen", packed or id) == 1
  end
  local new = false
  for slice, bit in ipairs(bits) do
    if call("SETBIT", prefix .. "bloom:" .. slice, bit, 1) == 0 then new = true end
  end
  return new
end

local function apply_enqueue(id, name, payload, priority, suspected_trap, counter, bits)
  local new = mark_seen(id, bits)
  if not new and payload ~= "" then
    local mark = call("HGET", prefix .. "marks", id)
    new = mark == "reopened"
    if mark and not suspected_trap then call("HDEL", prefix .. "marks", id) end
  end
  if not new then return end
  if counter ~= "" then call("HINCRBY", prefix .. "counters", counter, 1) end
  if payload == "" then return end
  if suspected_trap then call("HSET", prefix .. "marks", id, "doubted") end
  enqueue("RPUSH", name, priority, "0" .. payload)
  crawl.admitted = crawl.admitted + 1
end
