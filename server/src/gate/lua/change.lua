-- Applies the ledger's next numbered changes, once and in order. Whatever a change puts on sale
-- waits until the leases that say otherwise have run out.
--
-- KEYS  the gate
-- ARGV  1 epoch, 2 the number before the first change, 3 the number of the last,
--       4 new TERMS or '', 5 SKU_TERMS, packed, 6 UNITS, packed
-- Gives false if these are not the gate's next changes, else 1

local SKU_TERMS, SKU_TERMS_BYTES = '<dc29', 37 -- id, a SKU of which only price, limit and state count
local UNITS, UNITS_BYTES = '<ddBc9c16', 42 -- SKU, units, how they came, buyer field, request key
local RESTOCKED, EXPIRED = 0, 2

local gate, values = common.open(KEYS[1], 'in_effect_at')
if not gate or gate.epoch ~= tonumber(ARGV[1]) or gate.changes ~= tonumber(ARGV[2]) then return false end

local writes, skus, refusals, records = { 'changes', ARGV[3] }, {}, {}, {}
local in_effect_at = tonumber(values[common.GATE_FIELDS + 1]) or 0

---@param id number
---@return Sku|false
local function sku_of(id)
  if not skus[id] then
    skus[id] = common.read_sku(id)
    refusals[id] = skus[id] and common.sku_refusal(skus[id]) or common.OPEN
  end
  return skus[id]
end

if ARGV[4] ~= '' then
  writes[3], writes[4] = 'terms', ARGV[4]
  if common.listing_refusal(gate) ~= common.OPEN then
    writes[5], writes[6] = 'on_sale_at', math.max(gate.on_sale_at, gate.lease_until)
  end
end
for at = 1, #ARGV[5], SKU_TERMS_BYTES do
  local id, packed = struct.unpack(SKU_TERMS, ARGV[5], at)
  local sku, terms = sku_of(id), common.unpack_sku(packed)
  if sku then
    sku.price, sku.limit, sku.state = terms.price, terms.limit, terms.state
  else
    -- A new SKU's units arrive as a change of their own.
    terms.available, skus[id] = 0, terms
  end
end

for at = 1, #ARGV[6], UNITS_BYTES do
  local id, units, how, field, key = struct.unpack(UNITS, ARGV[6], at)
  local sku = sku_of(id) or error('units for a SKU that the gate does not have')
  sku.available = sku.available + units
  local record = how ~= RESTOCKED and (records[field] or redis.call('HGET', KEYS[1], field))
  local order_at = record and common.find_order(record, key)
  if record and order_at then
    local full_at, expiries = struct.unpack(common.BUYER, record)
    -- The key stays, so that a retry still finds the order; its units held become 0.
    records[field] = struct.pack(common.BUYER, full_at, expiries + (how == EXPIRED and 1 or 0))
      .. string.sub(record, common.BUYER_BYTES + 1, order_at + 15) .. '\0\0' .. string.sub(record, order_at + 18)
  end
end

for id, sku in pairs(skus) do
  if refusals[id] ~= common.OPEN and common.sku_refusal(sku) == common.OPEN then
    sku.on_sale_at, sku.held_as = gate.lease_until, refusals[id]
  end
  in_effect_at = math.max(in_effect_at, sku.on_sale_at)
  writes[#writes + 1] = common.sku_field(id)
  writes[#writes + 1] = common.pack_sku(sku)
end
for field, record in pairs(records) do
  writes[#writes + 1] = field
  writes[#writes + 1] = record
end
redis.call('HSET', KEYS[1], 'in_effect_at', in_effect_at, unpack(writes))
return 1
