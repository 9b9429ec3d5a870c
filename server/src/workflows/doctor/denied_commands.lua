-- Finds the commands that the user's ACL rules deny or that the server has renamed. It writes nothing.
--
-- KEYS  a key under the prefix that Doorbuster uses
-- ARGV  command names, with a subcommand as in `script|load`
-- Returns false before Redis 7.0, else the denied names

if not redis.acl_check_cmd then return false end

local MAX_ARGUMENTS = 4

---@param name string
---@return boolean
local function is_denied(name)
  local words = {}
  for word in string.gmatch(name, '[^|]+') do words[#words + 1] = word end
  -- The check raises an error for a wrong argument count, so arguments are added until it accepts them.
  for _ = 0, MAX_ARGUMENTS do
    local is_checked, result = pcall(redis.acl_check_cmd, unpack(words))
    if is_checked then return not result end
    if string.find(type(result) == 'table' and result.err or result, 'Invalid command') then return true end
    words[#words + 1] = name == 'evalsha' and '0' or KEYS[1]
  end
  return false
end

local denied = {}
for _, name in ipairs(ARGV) do
  if is_denied(name) then denied[#denied + 1] = name end
end
return denied
