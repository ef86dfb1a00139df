-- The files in this directory are concatenated into one script (see `TASK_SCRIPT` in tasks.py),
-- so each can use the locals of the files before it. The script makes every change to a task.
-- ARGV is an operation name, three settings, then the operation's arguments.
-- Times are in seconds, from Redis's clock.

local PREFIX = 'toolsolve:'
local OPEN_KEY = PREFIX .. 'open'     -- unfinished tasks, scored by their deadline
local QUEUED_KEY = PREFIX .. 'queued' -- queued tasks, scored by the time they were queued

local FORMAT_VERSION = 1
local LEASE_S = 8
local MAX_RUN_S = 86400
local TASK_TTL_S, QUEUE_TIMEOUT_S = tonumber(ARGV[2]), tonumber(ARGV[3])
local APPROVAL_TIMEOUT_S = tonumber(ARGV[4])
local OPEN_TTL_S = math.ceil(TASK_TTL_S + math.max(QUEUE_TIMEOUT_S, APPROVAL_TIMEOUT_S, MAX_RUN_S))

local call = redis.call
local time = call('TIME')
local now = time[1] + time[2] / 1e6

local operations = {}
