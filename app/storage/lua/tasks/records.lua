-- Loading a task, appending to its journal and changing its status.

local function get_task_key(id) return PREFIX .. 'task:' .. id end

local function load_task(id)
  local key = get_task_key(id)
  local fields = call('HMGET', key,
    'status', 'epoch', 'length', 'owner', 'since', 'watchers', 'streamed', 'worker', 'metered')
  return fields[1] and {
    id = id, key = key, journal_key = key .. ':journal', status = fields[1], epoch = fields[2],
    length = tonumber(fields[3]), owner = fields[4], since = tonumber(fields[5]),
    watchers = fields[6], streamed = fields[7] == '1', worker = fields[8], metered = fields[9],
  }
end

local function is_open(task)
  return task.status == 'queued' or task.status == 'running' or task.status == 'awaiting_approval'
end

local function notify_watchers(task)
  for channel in string.gmatch(task.watchers, '%S+') do call('PUBLISH', channel, task.id) end
end

local function append_entry(task, name, json)
  task.length = task.length + 1
  call('XADD', task.journal_key, task.length .. '-0', name, json)
end

local function delete_values(task)
  if call('UNLINK', task.key .. ':values') == 1 and task.metered then
    add_usage(task, '-' .. call('HGET', task.key, 'value_bytes'))
  end
end

-- Increment the epoch too, which revokes any worker's lease. `deadline` is when the sweep next
-- checks the task, or nil for a final status. Further arguments are fields and values to store.
local function set_status(task, status, deadline, ...)
  if task.status == 'queued' then call('ZREM', QUEUED_KEY, task.id) end
  if status == 'queued' then call('ZADD', QUEUED_KEY, now, task.id) end
  task.status, task.epoch = status, task.epoch + 1
  append_entry(task, deadline and 'status' or 'done', '{"status":"' .. status .. '"}')
  call('HSET', task.key,
    'status', status, 'epoch', task.epoch, 'length', task.length, 'since', now, ...)
  if deadline then
    call('ZADD', OPEN_KEY, deadline, task.id)
  else
    call('ZREM', OPEN_KEY, task.id)
    delete_values(task)
    call('SREM', OPEN_KEY .. ':' .. task.owner, task.id)
  end
  local ttl_s = deadline and OPEN_TTL_S or TASK_TTL_S
  call('EXPIRE', task.key, ttl_s)
  call('EXPIRE', task.journal_key, ttl_s)
  if task.metered then set_usage_expiry(task, ttl_s) end
  if task.streamed or status ~= 'running' then notify_watchers(task) end
end

local function abort_task(task, status, error_code, message)
  if task.status == 'running' then call('PUBLISH', task.worker, task.id) end
  set_status(task, status, nil, 'error', message, 'error_code', error_code)
end
