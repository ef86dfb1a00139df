-- Returns every source record, in insertion order.
local sources, order = unpack(KEYS)
local records = {}
for index, name in ipairs(redis.call('LRANGE', order, 0, -1)) do
  records[index] = redis.call('HGET', sources, name)
end
return records
