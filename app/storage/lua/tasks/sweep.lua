-- Requeuing or ending the tasks whose deadline has passed.

local MAX_CRASHES = 5

local function handle_overdue_task(task)
  local waited_s = now - task.since
  if task.status == 'awaiting_approval' then
    abort_task(task, 'exhausted', 'limit_exceeded',
      'no approval came within ' .. APPROVAL_TIMEOUT_S .. ' s (TOOLSOLVE_APPROVAL_TIMEOUT_S)')
  elseif task.status == 'queued' and waited_s >= QUEUE_TIMEOUT_S then
    abort_task(task, 'exhausted', 'limit_exceeded',
      'no worker took the task within ' .. QUEUE_TIMEOUT_S .. ' s (TOOLSOLVE_QUEUE_TIMEOUT_S)')
  elseif task.status == 'queued' then
    -- Its message is probably still in the queue, so back off exponentially.
    local deadline = math.min(now + math.max(LEASE_S, waited_s), task.since + QUEUE_TIMEOUT_S)
    call('ZADD', OPEN_KEY, deadline, task.id)
  elseif call('HINCRBY', task.key, 'deaths', 1) >= MAX_CRASHES then
    abort_task(task, 'failed', 'service_error',
      MAX_CRASHES .. ' workers in a row died while running the task')
  else
    set_status(task, 'queued', now + LEASE_S)
  end
end

-- Return the id, new status and epoch of up to `limit` overdue tasks.
function operations.sweep(limit)
  local swept_tasks = {}
  for _, id in ipairs(call('ZRANGEBYSCORE', OPEN_KEY, 0, now, 'LIMIT', 0, limit)) do
    local task = load_task(id)
    if task then
      handle_overdue_task(task)
      swept_tasks[#swept_tasks + 1] = {id, task.status, tonumber(task.epoch)}
    else
      call('ZREM', OPEN_KEY, id)
      call('ZREM', QUEUED_KEY, id)
    end
  end
  return swept_tasks
end
