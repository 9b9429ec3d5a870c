-- Reads gates' counters at one moment. It writes nothing.
--
-- KEYS  the gates
-- ARGV  the fields of the SKUs whose available units are wanted
-- Gives for each gate false if it is not usable, else
--       {epoch, claims, changes, ms until those are in effect, {available or false}}

local statuses = {}
for place, key in ipairs(KEYS) do
  local gate, values = common.open(key, 'in_effect_at', unpack(ARGV))
  local available = {}
  for index = 1, #ARGV do
    local packed = values[common.GATE_FIELDS + 1 + index]
    available[index] = packed and common.unpack_sku(packed).available
  end
  local in_effect_at = gate and math.max(tonumber(values[common.GATE_FIELDS + 1]) or 0, gate.on_sale_at, gate.now)
  statuses[place] = gate and { gate.epoch, gate.claims, gate.changes, in_effect_at - gate.now, available } or false
end
return statuses
