-- Sets a persistent value if it equals the old value.
--
-- KEYS[1]  the hash of persistent values
-- ARGV     the name, the old value and the new one

if (redis.call("HGET", KEYS[1], ARGV[1]) or "") ~= ARGV[2] then return 0 end
ignore_maxmemory()
redis.call("HSET", KEYS[1], ARGV[1], ARGV[3])
return 1
