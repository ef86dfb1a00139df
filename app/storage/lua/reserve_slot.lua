-- Space calls evenly. The key holds the next free slot; the reply is the wait in milliseconds.
local interval_ms, max_wait_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local wait_ms = math.max(0, (tonumber(redis.call('GET', KEYS[1])) or 0) - now)
if wait_ms > max_wait_ms then return false end

redis.call('SET', KEYS[1], now + wait_ms + interval_ms, 'PX', math.ceil(wait_ms + interval_ms))
return math.ceil(wait_ms)
