-- Confirms or extends a lease. A lock's value is the lease's secret and then its note. The index
-- has each note, scored by the lease's end.
--
-- KEYS  1 the lock, 2 the index
-- ARGV  1 the secret, 2 the ms that it is to last, 3 a new note, optional
--       Only a confirmation that is the first call after the lock was taken can shorten the lease.
-- Returns the note, `null` if this node has missed the confirmation, or nil if the lock is not this lease's

local secret, ttl_ms, value = ARGV[1], assert(tonumber(ARGV[2])), redis.call('GET', KEYS[1])
if not value or string.sub(value, 1, #secret) ~= secret then return nil end

local time, old_note = redis.call('TIME'), string.sub(value, #secret + 1)
local now, note = time[1] * 1000 + math.floor(time[2] / 1000), ARGV[3] or old_note
if not ARGV[3] or old_note ~= '' then ttl_ms = math.max(ttl_ms, redis.call('PTTL', KEYS[1])) end
-- The placeholder keeps a delayed confirmation from undoing this extension.
if note == '' then note = 'null' end

redis.call('SET', KEYS[1], secret .. note, 'PX', ttl_ms)
if note == 'null' then return note end
redis.call('ZREM', KEYS[2], old_note)
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now)
redis.call('ZADD', KEYS[2], now + ttl_ms, note)
if redis.call('PTTL', KEYS[2]) < ttl_ms then redis.call('PEXPIRE', KEYS[2], ttl_ms) end
return note
