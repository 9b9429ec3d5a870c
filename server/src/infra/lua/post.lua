-- Stores a node's post, behind the time on Redis's clock. A node that is new clears away those long gone.
--
-- KEYS  the board
-- ARGV  1 the node, 2 its post, 3 the age in ms past which a new node deletes a post, 4 the key's lifetime in ms

local time = redis.call('TIME')
local now, kept_ms = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[3])

if redis.call('HSET', KEYS[1], ARGV[1], struct.pack('<d', now) .. ARGV[2]) == 1 then
  local fields = redis.call('HGETALL', KEYS[1])
  for at = 1, #fields, 2 do
    if now - struct.unpack('<d', fields[at + 1]) > kept_ms then redis.call('HDEL', KEYS[1], fields[at]) end
  end
end
redis.call('PEXPIRE', KEYS[1], ARGV[4])
