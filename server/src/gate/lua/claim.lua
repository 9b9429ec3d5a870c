-- Decides batches of purchases, one for each gate: bucket, replay, window, pass, limits, stock. Running it twice is
-- safe, because the second run finds each claim by its request key.
--
-- KEYS  the gates
-- ARGV  one for each gate: its ADMISSION, its SKUs' fields ending in zeros, then pairs of buyer's field and REQUEST
-- Gives {now, {for each gate false if it is not usable, else {epoch, claims before, one RESULT per request, packed}}}

-- The epoch that the node knows, that epoch's stored claims, the backlog allowed, ms per bucket token, burst,
-- unpaid expiries allowed, orders allowed in a buyer's record, how many SKUs
local ADMISSION = '<i4i4I4dI4HHH'
local REQUEST = '<c16ddHHB' -- request key, SKU, expected price or -1, the SKU's place, quantity, barred
local FIELD_BYTES, REQUEST_BYTES = 9, 46
-- Outcome, epoch, seq, the outcome's number, SKU, quantity. Claims are numbered in order, so they leave out epoch and
-- seq. Like results are then one string to Lua, whose time goes mostly into making and freeing strings.
local RESULT = '<Bi4i4ddH'
local FIRST_RECORD = common.BUYER .. string.sub(common.ORDER, 2)
local pack, unpack_at, sub, min, max = struct.pack, struct.unpack, string.sub, math.min, math.max
local BUYER, BUYER_BYTES, ORDER, ORDER_BYTES = common.BUYER, common.BUYER_BYTES, common.ORDER, common.ORDER_BYTES
local OPEN = common.OPEN

---@param outcome integer
---@param number number?
---@return string
local function refused(outcome, number)
  return pack(RESULT, outcome, 0, 0, number or 0, 0, 0)
end

---@param gate_key string
---@param batch string
---@return table|false
local function pass(gate_key, batch)
  local known_epoch, stored, max_backlog, token_ms, burst, max_expiries, max_orders, sku_count, first =
    unpack_at(ADMISSION, batch)
  local fields, count = {}, sku_count
  for place = 1, sku_count do fields[place], first = unpack_at('s', batch, first) end
  for at = first, #batch, REQUEST_BYTES do
    count = count + 1
    fields[count] = sub(batch, at, at + FIELD_BYTES - 1)
  end
  local gate, values = common.open(gate_key, unpack(fields))
  if not gate or gate.epoch < known_epoch then return false end
  -- The database has stored more reservations than the gate has counted, so Redis has lost writes.
  if gate.epoch == known_epoch and gate.claims < stored then return false end

  local now, epoch, claims, refusal = gate.now, gate.epoch, gate.claims, common.listing_refusal(gate)
  if refusal == OPEN and now < gate.on_sale_at then refusal = common.NOT_READY end
  local max_claims = max_backlog + (epoch == known_epoch and stored or 0)
  local skus = {}
  for place = 1, sku_count do
    local packed = values[common.GATE_FIELDS + place]
    skus[place] = packed and common.unpack_sku(packed)
  end

  --- Gives the result, or nothing if the purchase may go through.
  ---@param record string
  ---@param expiries integer
  ---@param key string
  ---@param sku_id number
  ---@param sku Sku|false
  ---@param expected_price number
  ---@param quantity integer
  ---@param barred integer
  ---@return string?
  local function object(record, expiries, key, sku_id, sku, expected_price, quantity, barred)
    local held, held_of_sku, last_epoch, last_seq = 0, 0, 0, 0
    for at = BUYER_BYTES + 1, #record, ORDER_BYTES do
      local its_key, units, its_epoch, seq, its_sku, price, its_quantity = unpack_at(ORDER, record, at)
      if its_key == key then return pack(RESULT, common.REPLAY, its_epoch, seq, price, its_sku, its_quantity) end
      if units > 0 then held, last_epoch, last_seq = held + units, its_epoch, seq end
      if its_sku == sku_id then held_of_sku = held_of_sku + units end
    end
    if refusal ~= OPEN then return refused(refusal) end
    if barred == 1 then return refused(common.BARRED) end

    if not sku then return refused(common.NOT_READY) end
    if sku.state ~= OPEN then return refused(sku.state) end
    if expiries >= max_expiries then return refused(common.TOO_MANY_EXPIRIES) end
    local allowance = min(gate.limit - held, sku.limit - held_of_sku)
    if #record >= BUYER_BYTES + max_orders * ORDER_BYTES then allowance = 0 end
    if quantity > allowance then return pack(RESULT, common.LIMIT_REACHED, last_epoch, last_seq, allowance, 0, 0) end

    if common.sku_refusal(sku) == common.SOLD_OUT then return refused(common.SOLD_OUT) end
    if now < sku.on_sale_at then return refused(sku.held_as) end
    if sku.unlimited == 0 and quantity > sku.available then return refused(common.NOT_ENOUGH, sku.available) end
    if expected_price >= 0 and expected_price ~= sku.price then return refused(common.PRICE_CHANGED, sku.price) end
    if claims >= max_claims then return refused(common.BACKLOG) end
  end

  -- `records` has those that this batch has changed, for a buyer who is in it twice.
  local records, results, writes, winners, winner_count, at = {}, {}, {}, {}, 0, first + FIELD_BYTES
  for index = 1, count - sku_count do
    local field = fields[sku_count + index]
    local key, sku_id, expected_price, place, quantity, barred = unpack_at(REQUEST, batch, at)
    local record, sku = records[field] or values[common.GATE_FIELDS + sku_count + index] or '', skus[place]
    local debt_ms, expiries = 0, 0
    if record ~= '' then
      local full_at
      full_at, expiries = unpack_at(BUYER, record)
      -- No bucket is emptier than empty; one that seems so was written before the clock stepped back.
      debt_ms = min(max(full_at - now, 0), burst * token_ms)
    end
    local result
    if debt_ms > (burst - 1) * token_ms then
      result = refused(common.RATE_LIMITED, debt_ms - (burst - 1) * token_ms)
    else
      debt_ms = debt_ms + token_ms
      result = object(record, expiries, key, sku_id, sku, expected_price, quantity, barred)
    end
    if result then
      record = pack(BUYER, now + debt_ms, expiries) .. sub(record, BUYER_BYTES + 1)
    else
      sku.available, claims = sku.available - quantity, claims + 1
      result = pack(RESULT, common.CLAIMED, 0, 0, sku.price, sku_id, quantity)
      local earlier = record
      record = pack(FIRST_RECORD, now + debt_ms, expiries, key, quantity, epoch, claims, sku_id, sku.price, quantity)
      if #earlier > BUYER_BYTES then
        record = sub(record, 1, BUYER_BYTES) .. sub(earlier, BUYER_BYTES + 1) .. sub(record, BUYER_BYTES + 1)
      else
        winner_count = winner_count + 1
        winners[winner_count] = field
      end
    end
    records[field], results[index], at = record, result, at + REQUEST_BYTES
    writes[2 * index - 1], writes[2 * index] = field, record
  end

  ---@param field string
  ---@param value string|number
  local function write(field, value)
    local last = #writes
    writes[last + 1], writes[last + 2] = field, value
  end
  if claims > gate.claims then
    write('claims', claims)
    for place, sku in ipairs(skus) do
      if sku then write(fields[place], common.pack_sku(sku)) end
    end
  end
  if winner_count > 0 then
    write('w' .. gate.logged, table.concat(winners))
    write('logged', gate.logged + 1)
  end
  redis.call('HSET', gate_key, unpack(writes))
  return { epoch, gate.claims, table.concat(results) }
end

local passed = {}
for place, key in ipairs(KEYS) do passed[place] = pass(key, ARGV[place]) end
return { common.now_ms(), passed }
