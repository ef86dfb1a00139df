global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# Compose's DNS resolves a service name to the address of every replica.
scrape_configs:
  - job_name: gateway
    dns_sd_configs: [{ names: [gateway], type: A, port: 8000, refresh_interval: 10s }]
  - job_name: worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9101, refresh_interval: 10s }]
  - job_name: vllm
    dns_sd_configs: [{ names: [model], type: A, port: 8000, refresh_interval: 10s }]
