-- wrk script: the crowd of crowd.wrk.lua at a steady rate, of which every so many buy at another path.
-- wrk -t1 -c256 -d10s -s soak.wrk.lua URL -- TOKENS_FILE OTHER_PATH EVERY REQUESTS_PER_SECOND
local folder = debug.getinfo(1, "S").source:match("^@(.-)[^/]*$")
dofile(folder .. "crowd.wrk.lua")

local now = dofile(folder .. "report.wrk.lua")
local crowd_init, crowd_request, sent = init, request, 0
local other_start, every, gap_ms, next_at

---@param args string[]
function init(args)
  crowd_init({ args[1] })
  other_start, every, gap_ms, next_at = "POST " .. args[2], tonumber(args[3]), 1e3 / args[4], now() * 1e3
end

---@return string
function request()
  local text = crowd_request()
  sent = sent + 1
  return sent % every == 0 and other_start .. text:sub(#"POST " + #wrk.path + 1) or text
end

-- Each request has its place in one schedule, so time that is lost to a slow answer is made up.
---@return number
function delay()
  next_at = next_at + gap_ms
  return math.max(0, math.floor(next_at - now() * 1e3))
end
