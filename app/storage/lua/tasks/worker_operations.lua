-- The operations that a worker runs. After `claim`, each requires the epoch that it returned.

function operations.claim(id, worker_channel)
  local task = load_task(id)
  if not task or task.status ~= 'queued' then return end
  local entries = task.length > 0 and call('XRANGE', task.journal_key, '-', '+') or {}
  set_status(task, 'running', now + LEASE_S, 'worker', worker_channel)
  local request, progress, crash_count, created_at =
    unpack(call('HMGET', task.key, 'request', 'progress', 'deaths', 'created'))
  local queue_wait_s = tostring(now - task.since)
  return {
    task.epoch, task.length, request, progress, crash_count or 0, queue_wait_s, entries, task.owner,
    created_at,
  }
end

-- `lines` has one line for each event: its name, a space and its JSON.
local function append_lines(task, lines)
  local line_start = 1
  while line_start < #lines do
    local space = string.find(lines, ' ', line_start, true)
    local line_end = string.find(lines, '\n', space, true)
    local name = string.sub(lines, line_start, space - 1)
    append_entry(task, name, string.sub(lines, space + 1, line_end - 1))
    line_start = line_end + 1
  end
end

-- `expected_length` is the journal's length before this append, which makes a retry idempotent.
-- A `status` also releases the lease; further arguments are then fields and values to store.
-- Return 0 for a stale epoch, and -1 if `lines` exceed the owner's storage and are not `required`.
function operations.append(
  id, epoch, expected_length, progress, made_progress, required, lines, status, ...)
  local task = load_task(id)
  if not task or task.epoch ~= epoch then return 0 end
  if task.length == tonumber(expected_length) then
    if task.metered then
      if required == '0' and not has_capacity(task.owner, #lines) then return -1 end
      add_usage(task, #lines)
    end
    append_lines(task, lines)
  end
  call('HSET', task.key, 'length', task.length, 'progress', progress)
  if made_progress == '1' then call('HDEL', task.key, 'deaths') end
  if status then
    local deadlines = {queued = now, awaiting_approval = now + APPROVAL_TIMEOUT_S}
    set_status(task, status, deadlines[status], ...)
  elseif task.streamed then
    notify_watchers(task)
  end
  return 1
end

function operations.store_value(id, epoch, value_id, data, max_bytes)
  local task = load_task(id)
  if not task or task.epoch ~= epoch then return 0 end
  if call('HEXISTS', task.key .. ':values', value_id) == 1 then return 1 end
  if (call('HGET', task.key, 'value_bytes') or 0) + #data > tonumber(max_bytes) then return 0 end
  if task.metered then
    if not has_capacity(task.owner, #data) then return 0 end
    add_usage(task, #data)
  end
  call('HINCRBY', task.key, 'value_bytes', #data)
  call('HSET', task.key .. ':values', value_id, data)
  call('EXPIRE', task.key .. ':values', OPEN_TTL_S)
  return 1
end

-- `leases` is a space-separated list of `id:epoch`. Return the ids whose epoch is stale.
function operations.renew(leases)
  local lost_ids = {}
  for id, epoch in string.gmatch(leases, '(%w+):(%d+)') do
    if call('HGET', get_task_key(id), 'epoch') == epoch then
      call('ZADD', OPEN_KEY, now + LEASE_S, id)
    else
      lost_ids[#lost_ids + 1] = id
    end
  end
  return lost_ids
end
