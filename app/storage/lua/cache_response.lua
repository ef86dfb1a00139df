-- Store a response, then evict those that expire first until the cache is within its size limit.
local entry_key, expiries_key, sizes_key = unpack(KEYS)
local response, ttl_ms, index_ttl_s, max_bytes, max_memory_fraction = unpack(ARGV)
local ENTRY_OVERHEAD_BYTES = 256

local limit = tonumber(max_bytes)
local maxmemory = tonumber(string.match(redis.call('INFO', 'memory'), '\nmaxmemory:(%d+)') or 0)
if maxmemory > 0 then limit = math.min(limit, maxmemory * max_memory_fraction) end

local size = #response + 3 * #entry_key + ENTRY_OVERHEAD_BYTES
local previous_size = redis.call('HGET', sizes_key, entry_key) or 0
local total = redis.call('HINCRBY', sizes_key, 'total', size - previous_size)
redis.call('SET', entry_key, response, 'PX', ttl_ms)
redis.call('HSET', sizes_key, entry_key, size)
local time = redis.call('TIME')
redis.call('ZADD', expiries_key, time[1] * 1000 + time[2] / 1000 + ttl_ms, entry_key)

while total > limit do
  local evicted_key = redis.call('ZPOPMIN', expiries_key)[1]
  if not evicted_key then break end
  total = redis.call('HINCRBY', sizes_key, 'total', -redis.call('HGET', sizes_key, evicted_key))
  redis.call('HDEL', sizes_key, evicted_key)
  redis.call('DEL', evicted_key)
end
redis.call('EXPIRE', expiries_key, index_ttl_s)
redis.call('EXPIRE', sizes_key, index_ttl_s)
