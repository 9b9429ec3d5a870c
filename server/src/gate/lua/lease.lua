-- Lets a node refuse buyers on its own for a short while. It first brings the node's set of winners
-- up to date, because their retries must still reach the gate.
--
-- KEYS  the gate
-- ARGV  1 the epoch of the node's winners, 2 how many `w` fields it has, 3 the lease in ms, 4... SKU ids
-- Gives false if there is no usable gate, else
--       {epoch, `w` fields now had, their ids, lease in ms or -1 if more follow, listing's refusal, {SKUs' refusals}}

local MAX_FIELDS = 256

local gate = common.open(KEYS[1])
if not gate then return false end

local from = gate.epoch == tonumber(ARGV[1]) and ARGV[2] + 0 or 0
local to, fields, winners = math.min(gate.logged, from + MAX_FIELDS), {}, ''
for index = from, to - 1 do fields[#fields + 1] = 'w' .. index end
if #fields > 0 then winners = table.concat(redis.call('HMGET', KEYS[1], unpack(fields))) end
if to < gate.logged then return { gate.epoch, to, winners, -1, common.OPEN, {} } end

local lease_ms, refusal, sku_refusals = ARGV[3] + 0, common.listing_refusal(gate), {}
-- The gate opens on time whatever leases are out.
if gate.now < gate.starts_at then lease_ms = math.min(lease_ms, gate.starts_at - gate.now - 1) end
for index = 4, #ARGV do
  local sku = common.read_sku(ARGV[index] + 0)
  sku_refusals[#sku_refusals + 1] = sku and common.sku_refusal(sku) or common.OPEN
end
-- One more millisecond, because `now` is rounded down.
redis.call('HSET', KEYS[1], 'lease_until', math.max(gate.lease_until, gate.now + lease_ms + 1))
return { gate.epoch, to, winners, lease_ms, refusal, sku_refusals }
