---@meta
-- For the type checker only: what Redis, and common.lua in front of a script, put in scope.

---@alias Command fun(command: string, ...: any): any
---@type { call: Command, pcall: Command, acl_check_cmd: Command }
redis = nil
struct = {}
---@param format string
---@return string
function struct.pack(format, ...) end
---@param format string
---@param packed string
---@param at integer?
---@return any ...
function struct.unpack(format, packed, at) end
---@type string[]
KEYS = nil
---@type string[]
ARGV = nil
---@type Common
common = nil
