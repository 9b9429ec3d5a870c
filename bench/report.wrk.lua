-- The part that the wrk scripts share: their last line of output is the run's figures, as JSON.
local ffi = require("ffi")
ffi.cdef("int clock_gettime(int clock, long *time);")
local MONOTONIC, time = 1, ffi.new("long[2]")
local began

-- In seconds, on the clock of Python's time.monotonic().
---@return number
local function now()
  ffi.C.clock_gettime(MONOTONIC, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

-- wrk calls this just before it opens its connections.
function setup()
  began = now()
end

---@param summary table
---@param latency table
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"began":%.4f,"seconds":%.3f,"requests":%d,"refused":%d,"socket_errors":%d,"timeouts":%d,'
      .. '"p50_ms":%.1f,"p99_ms":%.1f}\n',
    began, summary.duration / 1e6, summary.requests, errors.status, errors.connect + errors.read + errors.write,
    errors.timeout, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end

return now
