-- Puts a gate that was built aside in the place of the old one.
--
-- KEYS  1 the gate, 2 the staged gate
-- ARGV  1 fencing token, 2 how many fields were staged, 3 ms to wait for the old gate's leases
-- Gives false if the staged gate is not whole or a later lock holder has been here, else 1

if redis.call('HLEN', KEYS[2]) ~= tonumber(ARGV[2]) then return false end
if (tonumber(redis.pcall('HGET', KEYS[1], 'fence')) or 0) > tonumber(ARGV[1]) then return false end

redis.call('HSET', KEYS[2], 'fence', ARGV[1], 'process', common.process(),
  'claims', 0, 'lease_until', 0, 'on_sale_at', common.now_ms() + ARGV[3])
redis.call('PERSIST', KEYS[2])
-- RENAME alone would free a large old gate while every other sale waits.
redis.call('UNLINK', KEYS[1])
-- While a Cluster moves this slot, it refuses a command on two keys if one is missing.
redis.call('HSET', KEYS[1], 'closed', 1)
redis.call('RENAME', KEYS[2], KEYS[1])
return 1
