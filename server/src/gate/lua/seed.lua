-- Creates a scratch gate for probe.rs: open, at epoch 1, with one unit of SKU 1. It expires after 3 s.
--
-- KEYS  the scratch gate
-- Returns its field count

local sku = { available = 1, on_sale_at = 0, held_as = common.OPEN, price = 1, limit = 1, unlimited = 0 }
sku.state = common.OPEN
local field_count = redis.call('HSET', KEYS[1],
  'process', common.process(), 'terms', struct.pack(common.TERMS, 0, math.huge, 1, common.OPEN),
  'epoch', 1, 'claims', 0, 'changes', 0, 'lease_until', 0, 'on_sale_at', 0, 'logged', 0,
  common.sku_field(1), common.pack_sku(sku))
redis.call('EXPIRE', KEYS[1], 3)
return field_count
