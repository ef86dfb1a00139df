# The GPU stack. docs/deploy.md describes it, and its variants for no GPU and for your own model.
name: toolsolve

x-image: &image
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-kept: &kept
  restart: unless-stopped
  logging: { driver: json-file, options: { max-size: 20m, max-file: "3" } }

x-role: &role
  <<: [*image, *kept]
  env_file: [{ path: .env, required: false }]
  networks: [default, store]
  stop_grace_period: 45s

x-settings: &settings
  TOOLSOLVE_REDIS_URL: redis://redis:6379/0
  TOOLSOLVE_DATA_DIR: /data
  TOOLSOLVE_CONFIG: /etc/toolsolve/sources.yaml

x-check: &check
  interval: 10s
  timeout: 5s
  start_period: 2m

services:
  gateway:
    <<: *role
    command: [toolsolve, gateway, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      TOOLSOLVE_SECRETS_DIR: /secrets
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]
    volumes: [data:/data, keys:/secrets:ro, ./deploy/compose:/etc/toolsolve:ro]
    healthcheck:
      <<: *check
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    depends_on:
      keys: { condition: service_completed_successfully }
      redis: { condition: service_healthy }
      demo: { condition: service_healthy }

  worker:
    <<: *role
    command: [toolsolve, worker, --metrics-host, 0.0.0.0, --metrics-port, "9101"]
    environment:
      <<: *settings
      TOOLSOLVE_MODEL_URL: http://model:8000/v1
      # Sized for a 24 GB GPU. Other tasks wait in the queue, where their time limit does not run.
      TOOLSOLVE_WORKER_CONCURRENCY: ${TOOLSOLVE_WORKER_CONCURRENCY:-8}
    volumes: [data:/data, ./deploy/compose:/etc/toolsolve:ro]
    healthcheck:
      <<: *check
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9101/metrics')"]
    depends_on:
      templates: { condition: service_completed_successfully }
      redis: { condition: service_healthy }
      demo: { condition: service_healthy }
      model: { condition: service_healthy }

  model:
    <<: *kept
    image: vllm/vllm-openai:v0.36.0
    command:
      - ToolBench/ToolLLaMA-2-7b-v2
      # ToolLLaMA was trained with Llama 2's 4,096 positions scaled by a factor of 2.
      - --max-model-len=8192
      - '--hf-overrides={"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 10000}}'
      - --gpu-memory-utilization=${GPU_MEMORY_SHARE:-0.9}
      - --enable-prompt-tokens-details
    environment:
      HF_TOKEN: ${HF_TOKEN:-}
      VLLM_NO_USAGE_STATS: "1"
    shm_size: 2gb
    volumes: [model-cache:/root/.cache]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    healthcheck:
      <<: *check
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      start_period: 2h # The first start downloads the weights.

  redis:
    <<: *kept
    image: redis:8.10.1-alpine
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    networks: [store]
    volumes: [redis:/data]
    healthcheck:
      <<: *check
      test: [CMD-SHELL, redis-cli ping | grep PONG]

  demo:
    <<: [*image, *kept]
    command: [uvicorn, "toolsolve.server.demo.api:api", --host, 0.0.0.0, --port, "8001", --no-access-log]
    healthcheck:
      <<: *check
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8001/openapi.json')"]

  keys:
    <<: *image
    command: [sh, /etc/toolsolve/keys.sh, /secrets/TOOLSOLVE_API_KEYS]
    environment:
      TOOLSOLVE_API_KEYS: ${TOOLSOLVE_API_KEYS:-}
    volumes: [keys:/secrets, ./deploy/compose:/etc/toolsolve:ro]

  templates:
    <<: *image
    command: [sh, /etc/toolsolve/templates.sh]
    volumes: [data:/data, ./deploy/compose:/etc/toolsolve:ro]

  prometheus:
    <<: *kept
    image: prom/prometheus:v3.17.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: [prometheus:/prometheus, ./deploy/prometheus:/etc/prometheus:ro]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *kept
    image: grafana/grafana:13.4.1
    entrypoint: [sh, /etc/toolsolve/grafana.sh, /run.sh]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /var/lib/grafana/admin-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/toolsolve.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/compose/grafana.sh:/etc/toolsolve/grafana.sh:ro
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: { condition: service_healthy }

networks:
  # Redis has no password, so only gateways and workers share a network with it.
  store: { internal: true }

volumes:
  data:
  keys:
  redis:
  model-cache:
  prometheus:
  grafana:
