-- Stands in front of every gate script: the layout of a gate, and the rules that scripts share.
--
-- A gate is one hash, so it is there whole or not at all. A script changes a gate with one HSET as its
-- last step there, so none is left half-changed. Its fields:
--   epoch, fence   the ledger's epoch that it was built for, and the builder's fencing token
--   process        identifies the Redis process that it was built on; any other may have lost writes
--   closed         set while it is being replaced
--   terms          TERMS
--   claims         how many claims it has let through
--   changes        the number of the last change applied
--   lease_until    until when some node may be refusing buyers on its own
--   on_sale_at     until when nothing is sold because of such a lease
--   in_effect_at   the latest `on_sale_at` of any SKU; missing until the first change
--   logged         how many `w` fields there are
--   s<id>          SKU
--   b<8 bytes>     BUYER, then one ORDER for each of their claims
--   w<n>           the `b` names of some buyers with a claim, so that nodes can follow along
-- layout.rs writes the same records.

---@class Sku
---@field available number
---@field on_sale_at number
---@field held_as integer what to answer until on_sale_at
---@field price number
---@field limit integer
---@field unlimited integer
---@field state integer

---@class Gate
---@field epoch integer
---@field claims integer
---@field changes integer
---@field lease_until number
---@field on_sale_at number
---@field logged integer
---@field starts_at number
---@field ends_at number
---@field limit integer
---@field state integer
---@field now number

---@class Common
local common = { -- luacheck: ignore 241 (the scripts that follow read it)
  GATE_FIELDS = 9,
  TERMS = '<ddHB', -- starts_at, ends_at, per-buyer limit, state
  SKU = '<ddBdHBB', -- see the class
  BUYER = '<dH', -- when the token bucket is full again, unpaid expiries
  BUYER_BYTES = 10,
  ORDER = '<c16Hi4i4ddH', -- request key, units held, epoch, seq, SKU, unit price, quantity
  ORDER_BYTES = 44,
  -- Outcomes; outcome.rs mirrors them. A state is OPEN, PAUSED or ENDED.
  OPEN = 0, CLAIMED = 1, REPLAY = 2, RATE_LIMITED = 3, NOT_STARTED = 4, PAUSED = 5, ENDED = 6, SOLD_OUT = 7,
  NOT_ENOUGH = 8, LIMIT_REACHED = 9, TOO_MANY_EXPIRIES = 10, PRICE_CHANGED = 11, BACKLOG = 12, NOT_READY = 13,
  BARRED = 14,
}

-- Each is asked for once, however many gates a script opens.
local now_ms, process

---@return number
function common.now_ms()
  if not now_ms then
    local time = redis.call('TIME')
    now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return now_ms
end

-- The address of a table that lives as long as the Lua interpreter. Address space layout randomisation makes it differ
-- between processes, and reading it needs no command. SCRIPT FLUSH can also change it, which costs one rebuild.
local interpreter_id = tostring(redis)

---@return string|false
local function read_run_id()
  -- A denied call would add an entry to the server's ACL log.
  return redis.acl_check_cmd('INFO', 'server') and string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
end

--- Returns the server's run_id, or `interpreter_id` if scripts may not call INFO.
---@return string
function common.process()
  if not process then
    local succeeded, run_id = pcall(read_run_id)
    process = succeeded and run_id or interpreter_id
  end
  return process
end

---@param field (string|false)[]
---@return Gate
local function read_gate(field)
  local starts_at, ends_at, limit, state = struct.unpack(common.TERMS, field[3] or '')
  return {
    epoch = field[4] + 0, claims = field[5] + 0, changes = field[6] + 0,
    lease_until = field[7] + 0, on_sale_at = field[8] + 0, logged = field[9] + 0,
    starts_at = starts_at, ends_at = ends_at, limit = limit, state = state, now = common.now_ms(),
  }
end

--- The gate, unless it is missing, closed, or was built on another process. The second result has the values of
--- the further fields, after GATE_FIELDS others.
---@param key string
---@param ... string further fields
---@return Gate?, (string|false)[]
function common.open(key, ...)
  -- An overwritten or damaged key counts as missing: it is rebuilt, and fails no other gate of the call.
  local field = redis.pcall('HMGET', key,
    'process', 'closed', 'terms', 'epoch', 'claims', 'changes', 'lease_until', 'on_sale_at', 'logged', ...)
  -- No rebuild corrects any other error, such as a denied command.
  if field.err and not string.find(field.err, 'WRONGTYPE') then error(field) end
  -- Either id is accepted, so that nodes whose users differ in their INFO permission can share a gate.
  if field[2] or (field[1] ~= interpreter_id and field[1] ~= common.process()) then return nil, field end
  local is_whole, gate = pcall(read_gate, field)
  return is_whole and gate or nil, field
end

---@param id number
---@return string
function common.sku_field(id)
  return string.format('s%d', id)
end

---@param packed string
---@return Sku
function common.unpack_sku(packed)
  local available, on_sale_at, held_as, price, limit, unlimited, state = struct.unpack(common.SKU, packed)
  return {
    available = available, on_sale_at = on_sale_at, held_as = held_as,
    price = price, limit = limit, unlimited = unlimited, state = state,
  }
end

---@param id number
---@return Sku|false
function common.read_sku(id)
  local packed = redis.call('HGET', KEYS[1], common.sku_field(id))
  return packed and common.unpack_sku(packed)
end

---@param sku Sku
---@return string
function common.pack_sku(sku)
  return struct.pack(common.SKU,
    sku.available, sku.on_sale_at, sku.held_as, sku.price, sku.limit, sku.unlimited, sku.state)
end

--- Why nobody can buy anything from the listing now, or OPEN.
---@param gate Gate
---@return integer
function common.listing_refusal(gate)
  if gate.state == common.ENDED or gate.now >= gate.ends_at then return common.ENDED end
  if gate.state == common.PAUSED then return common.PAUSED end
  if gate.now < gate.starts_at then return common.NOT_STARTED end
  return common.OPEN
end

--- Why nobody can buy this SKU now, or OPEN.
---@param sku Sku
---@return integer
function common.sku_refusal(sku)
  if sku.state == common.OPEN and sku.unlimited == 0 and sku.available <= 0 then return common.SOLD_OUT end
  return sku.state
end

--- Where in a buyer's record the ORDER with this request key starts.
---@param record string
---@param key string
---@return integer?
function common.find_order(record, key)
  for at = common.BUYER_BYTES + 1, #record, common.ORDER_BYTES do
    if string.sub(record, at, at + 15) == key then return at end
  end
end
