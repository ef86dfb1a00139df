groups:
  - name: toolsolve
    rules:
      - alert: ToolsolveDown
        expr: absent(toolsolve_workers)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gateway is up and reaching Redis.

      - alert: ToolsolveNoWorkers
        expr: max(toolsolve_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so tasks only queue.

      - alert: ToolsolveModelDown
        expr: max(toolsolve_workers_ready) == 0 and max(toolsolve_workers) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker reaches the model. GET /readyz says why.

      - alert: ToolsolveBacklog
        expr: max(toolsolve_queue_age_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Tasks wait over a minute to start. Add workers, or model capacity.

      # The statuses gave_up and exhausted are normal results, so they are not counted.
      - alert: ToolsolveFailures
        expr: |
          sum(increase(toolsolve_tasks_total{status="failed"}[10m])) >= 3
          and
          sum(rate(toolsolve_tasks_total{status="failed"}[10m]))
            / sum(rate(toolsolve_tasks_total[10m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of tasks fail. Each one's error in GET /tasks says why.

      - alert: ToolsolveRedisMemory
        expr: max(toolsolve_redis_memory_bytes) / (max(toolsolve_redis_memory_limit_bytes) > 0) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis is over 80% full, and refuses tasks at 90%. Raise maxmemory.

      # Set this to your own budget.
      - alert: ToolsolveTokenSpend
        expr: sum(increase(toolsolve_tokens_total{kind=~"prompt|completion"}[1h])) > 10e6
        labels: { severity: warning }
        annotations:
          summary: Over ten million tokens were spent in the last hour.
