-- Store a failure, unless the stored one blocks calls for longer.
-- The index is scored by the time at which each block ends.
local failure_key, index_key = KEYS[1], KEYS[2]
local failure, blocked_until, ttl_ms, now = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]

local stored_until =
  redis.call('EXISTS', failure_key) == 1 and redis.call('ZSCORE', index_key, failure_key)
if stored_until and tonumber(stored_until) > tonumber(blocked_until) then return end

redis.call('SET', failure_key, failure, 'PX', ttl_ms)
redis.call('ZREMRANGEBYSCORE', index_key, '-inf', now)
redis.call('ZADD', index_key, blocked_until, failure_key)
if redis.call('PTTL', index_key) < ttl_ms then redis.call('PEXPIRE', index_key, ttl_ms) end
