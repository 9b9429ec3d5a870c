-- Stops a gate from letting claims through, ahead of a rebuild, or lets it expire after the sale.
--
-- KEYS  the gate
-- ARGV  1 fencing token, 2 'close' or 'expire'
-- Gives false if a later lock holder has been here, else how many claims the gate let through

local fence, claims = unpack(redis.pcall('HMGET', KEYS[1], 'fence', 'claims'))
if not fence then return 0 end
if tonumber(fence) > tonumber(ARGV[1]) then return false end

if ARGV[2] == 'expire' then
  -- It goes on saying "ended" until every node has heard that it is retired.
  redis.call('EXPIRE', KEYS[1], 5)
else
  redis.call('HSET', KEYS[1], 'closed', 1, 'fence', ARGV[1])
end
return tonumber(claims) or 0
