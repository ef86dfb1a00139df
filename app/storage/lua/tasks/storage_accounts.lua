-- Storage accounting for each API key that is not an admin's. An account is a hash of `used`,
-- `limit` and each task's bytes, with a sorted set of its tasks by expiry. A limit of 0 disables it.

local function get_account_key(owner) return PREFIX .. 'storage:' .. owner end

local function has_capacity(owner, bytes)
  local fields = call('HMGET', get_account_key(owner), 'used', 'limit')
  local used, limit = fields[1] or 0, tonumber(fields[2]) or 0
  return limit == 0 or used + bytes <= limit
end

local function add_usage(task, bytes)
  call('HINCRBY', get_account_key(task.owner), 'used', bytes)
  call('HINCRBY', get_account_key(task.owner), task.id, bytes)
end

local function set_usage_expiry(task, ttl_s)
  local account_key = get_account_key(task.owner)
  call('ZADD', account_key .. ':expiry', now + ttl_s, task.id)
  call('EXPIRE', account_key, OPEN_TTL_S)
  call('EXPIRE', account_key .. ':expiry', OPEN_TTL_S)
end

local function release_usage(owner, task_id)
  local account_key = get_account_key(owner)
  local bytes = call('HGET', account_key, task_id)
  if bytes then
    call('HINCRBY', account_key, 'used', '-' .. bytes)
    call('HDEL', account_key, task_id)
  end
  call('ZREM', account_key .. ':expiry', task_id)
end

-- Release the usage of expired tasks, and store the current limit.
local function refresh_account(owner, max_bytes)
  local account_key = get_account_key(owner)
  local expired_ids = call('ZRANGEBYSCORE', account_key .. ':expiry', 0, now, 'LIMIT', 0, 1000)
  for _, task_id in ipairs(expired_ids) do release_usage(owner, task_id) end
  call('HSET', account_key, 'limit', max_bytes)
  call('EXPIRE', account_key, OPEN_TTL_S)
end
