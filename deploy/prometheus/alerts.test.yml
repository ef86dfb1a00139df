rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the gateway stops reporting
    interval: 1m
    input_series:
      - { series: toolsolve_workers, values: 1x10 stale }
    alert_rule_test:
      - { alertname: ToolsolveDown, eval_time: 10m, exp_alerts: [] }
      - { alertname: ToolsolveDown, eval_time: 12m, exp_alerts: [] }
      - alertname: ToolsolveDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No gateway is up and reaching Redis.

  - name: an outage fires the alert, a restart does not
    interval: 1m
    input_series:
      - { series: toolsolve_workers, values: 1 1 0 1x6 0x10 }
    alert_rule_test:
      - { alertname: ToolsolveNoWorkers, eval_time: 2m, exp_alerts: [] }
      - { alertname: ToolsolveNoWorkers, eval_time: 4m, exp_alerts: [] }
      - alertname: ToolsolveNoWorkers
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker is running, so tasks only queue.

  - name: workers start but cannot reach the model
    interval: 1m
    input_series:
      - { series: toolsolve_workers, values: 0x9 2x10 }
      - { series: toolsolve_workers_ready, values: 0x20 }
    alert_rule_test:
      - { alertname: ToolsolveModelDown, eval_time: 9m, exp_alerts: [] }
      - alertname: ToolsolveModelDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No worker reaches the model. GET /readyz says why.

  - name: the oldest task's wait grows
    interval: 1m
    input_series:
      - { series: toolsolve_queue_age_seconds, values: 30x9 90x10 }
    alert_rule_test:
      - { alertname: ToolsolveBacklog, eval_time: 9m, exp_alerts: [] }
      - { alertname: ToolsolveBacklog, eval_time: 13m, exp_alerts: [] }
      - alertname: ToolsolveBacklog
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Tasks wait over a minute to start. Add workers, or model capacity.

  - name: failures rise from 5% to half
    interval: 1m
    input_series:
      - { series: 'toolsolve_tasks_total{status="answered"}', values: 0+19x40 }
      - { series: 'toolsolve_tasks_total{status="failed"}', values: 0+1x20 39+19x19 }
    alert_rule_test:
      - { alertname: ToolsolveFailures, eval_time: 20m, exp_alerts: [] }
      - alertname: ToolsolveFailures
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over a tenth of tasks fail. Each one's error in GET /tasks says why.

  - name: one failure at low traffic
    interval: 1m
    input_series:
      - { series: 'toolsolve_tasks_total{status="failed"}', values: 0x9 1x20 }
    alert_rule_test:
      - { alertname: ToolsolveFailures, eval_time: 18m, exp_alerts: [] }

  - name: memory exceeds 80%
    interval: 1m
    input_series:
      - { series: toolsolve_redis_memory_bytes, values: 70x9 85x10 }
      - { series: toolsolve_redis_memory_limit_bytes, values: 100x20 }
    alert_rule_test:
      - { alertname: ToolsolveRedisMemory, eval_time: 9m, exp_alerts: [] }
      - alertname: ToolsolveRedisMemory
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Redis is over 80% full, and refuses tasks at 90%. Raise maxmemory.

  - name: Redis has no limit
    interval: 1m
    input_series:
      - { series: toolsolve_redis_memory_bytes, values: 85x20 }
      - { series: toolsolve_redis_memory_limit_bytes, values: 0x20 }
    alert_rule_test:
      - { alertname: ToolsolveRedisMemory, eval_time: 16m, exp_alerts: [] }

  - name: cached tokens are not counted twice
    interval: 1m
    input_series:
      - { series: 'toolsolve_tokens_total{kind="prompt"}', values: 0+120000x60 7500000+300000x60 }
      - { series: 'toolsolve_tokens_total{kind="cached"}', values: 0+100000x120 }
    alert_rule_test:
      - { alertname: ToolsolveTokenSpend, eval_time: 60m, exp_alerts: [] }
      - alertname: ToolsolveTokenSpend
        eval_time: 100m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over ten million tokens were spent in the last hour.
