-- The start of every script.

-- Lets the rest of the script write at maxmemory: Redis checks the limit only before a script's first write, and
-- never for a deletion. Only for writes of bounded size.
local function ignore_maxmemory()
  redis.call("DEL", KEYS[1] .. ":absent")
end

