-- Replaces a source's revision, or removes the source if `revision` is nil. The old revision expires
-- after `retention_s`, since tasks may still use it. Returns whether the source existed.
local sources, order, version = unpack(KEYS)
local prefix, name, new_version, retention_s, revision, source, tools, credential = unpack(ARGV)

local old = redis.call('HGET', sources, name)
if old then
  local old_revision = cjson.decode(old).revision
  redis.call('EXPIRE', prefix .. old_revision .. ':tools', retention_s)
  redis.call('EXPIRE', prefix .. old_revision .. ':grant', retention_s)
end

if revision then
  redis.call('SET', prefix .. revision .. ':tools', tools)
  if credential then redis.call('SET', prefix .. revision .. ':grant', credential) end
  redis.call('HSET', sources, name, source)
  if not old then redis.call('RPUSH', order, name) end
else
  redis.call('HDEL', sources, name)
  redis.call('LREM', order, 0, name)
end

if (old or nil) ~= source then redis.call('SET', version, new_version) end
return old and 1 or 0
