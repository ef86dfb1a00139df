# docs/deploy.md says what the cluster must provide.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: toolsolve
resources: [data.yaml, redis.yaml, gateway.yaml, worker.yaml]
images:
  - { name: toolsolve, newTag: 0.1.0 }
configMapGenerator:
  - name: settings
    literals:
      - TOOLSOLVE_REDIS_URL=redis://redis:6379/0
      - TOOLSOLVE_MODEL_URL=http://model:8000/v1
      - TOOLSOLVE_WORKER_CONCURRENCY=32
