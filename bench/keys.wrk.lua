-- wrk script: each request takes a token for the next of KEYS keys, starting at FIRST.
-- Use one wrk thread:  wrk -t1 -c256 -d5s -s keys.wrk.lua URL -- API_KEY FIRST KEYS
dofile(debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "report.wrk.lua")

local head, first, keys
local sent = 0

---@param args string[]
function init(args)
  first, keys = tonumber(args[2]), tonumber(args[3])
  local headers = { ["X-API-Key"] = args[1], ["Content-Type"] = "application/json" }
  head = wrk.format("POST", nil, headers, '{"key":"user-@123456789"}'):match("^(.*)@")
end

---@return string
function request()
  sent = sent + 1
  return string.format('%s%010d"}', head, first + sent % keys)
end
