-- The operations that a gateway runs for its clients.

local RECORD_OVERHEAD_BYTES = 2048 -- the estimated size of a task's record and index entries

local function add_to_index(index_key, id)
  call('ZADD', index_key, now, id)
  call('ZREMRANGEBYSCORE', index_key, 0, now - OPEN_TTL_S)
  call('EXPIRE', index_key, OPEN_TTL_S)
end

-- Count a new task against its owner's limits, or return the name of the limit that it exceeds.
local function apply_user_limits(task, bytes, max_per_minute, max_open, max_bytes)
  local open_key, rate_key = OPEN_KEY .. ':' .. task.owner, PREFIX .. 'rate:' .. task.owner
  refresh_account(task.owner, max_bytes)
  if not has_capacity(task.owner, bytes) then return 'storage' end
  if call('SCARD', open_key) >= tonumber(max_open) then return 'open' end
  local count = call('INCR', rate_key)
  if count == 1 then call('EXPIRE', rate_key, 60) end
  if count > tonumber(max_per_minute) then return 'rate' end
  call('SADD', open_key, task.id)
  call('EXPIRE', open_key, OPEN_TTL_S)
  add_usage(task, bytes)
  set_usage_expiry(task, OPEN_TTL_S)
end

-- Return the creation time, or the reason why the task was not created.
-- Further arguments are the limits for `apply_user_limits`; an admin has none.
function operations.create(id, owner, request, channel, streamed, max_open, ...)
  local key = get_task_key(id)
  if call('EXISTS', key) == 1 then return 'exists' end
  if call('ZCARD', OPEN_KEY) >= tonumber(max_open) then return 'full' end
  if select('#', ...) > 0 then
    local bytes = #request + RECORD_OVERHEAD_BYTES
    local exceeded_limit = apply_user_limits({id = id, owner = owner}, bytes, ...)
    if exceeded_limit then return exceeded_limit end
    call('HSET', key, 'metered', 1)
  end
  call('HSET', key, 'format', FORMAT_VERSION, 'owner', owner, 'request', request,
    'status', 'queued', 'epoch', 0, 'length', 0, 'created', now, 'since', now,
    'watchers', channel, 'streamed', streamed)
  call('EXPIRE', key, OPEN_TTL_S)
  call('ZADD', OPEN_KEY, now + math.min(LEASE_S, QUEUE_TIMEOUT_S), id)
  call('ZADD', QUEUED_KEY, now, id)
  add_to_index(PREFIX .. 'tasks', id)
  add_to_index(PREFIX .. 'tasks:' .. owner, id)
  return string.format('%.6f', now)
end

function operations.watch(id, channel, streamed)
  local task = load_task(id)
  if not (task and is_open(task)) then return end
  if not string.find(task.watchers, channel, 1, true) then
    call('HSET', task.key, 'watchers', task.watchers .. ' ' .. channel)
  end
  if streamed == '1' then call('HSET', task.key, 'streamed', 1) end
end

-- Return the new epoch, or nil unless the task awaits approval of the write at `path`.
function operations.decide(id, path, decision)
  local task = load_task(id)
  if not task or task.status ~= 'awaiting_approval' then return end
  if call('HGET', task.key, 'awaits') ~= path then return end
  append_entry(task, 'decision', decision)
  set_status(task, 'queued', now + LEASE_S)
  return task.epoch
end

function operations.cancel(id)
  local task = load_task(id)
  if not (task and is_open(task)) then return 0 end
  abort_task(task, 'cancelled', 'cancelled', 'the task was cancelled')
  return 1
end

function operations.delete(id)
  operations.cancel(id)
  local task = load_task(id)
  if not task then return end
  call('DEL', task.key, task.journal_key)
  release_usage(task.owner, id)
  call('ZREM', PREFIX .. 'tasks', id)
  call('ZREM', PREFIX .. 'tasks:' .. task.owner, id)
end
