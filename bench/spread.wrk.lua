-- wrk script: the crowd of crowd.wrk.lua, of which each buys the next SKU in a file of ids, one a line.
-- Use one wrk thread:  wrk -t1 -c256 -d5s -s spread.wrk.lua URL -- TOKENS_FILE SKUS_FILE
dofile(debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "crowd.wrk.lua")

local crowd_init, crowd_request, starts, sent = init, request, {}, 0
local after_path = #"POST " + #wrk.path + 1

---@param args string[]
function init(args)
  crowd_init({ args[1] })
  for sku in io.lines(args[2]) do starts[#starts + 1] = "POST /v1/skus/" .. sku .. "/orders" end
end

---@return string
function request()
  sent = sent + 1
  return starts[sent % #starts + 1] .. crowd_request():sub(after_path)
end
