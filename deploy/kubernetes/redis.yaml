apiVersion: apps/v1
kind: StatefulSet
metadata: { name: redis }
spec:
  serviceName: redis
  selector: { matchLabels: { app: redis } }
  template:
    metadata: { labels: { app: redis } }
    spec:
      containers:
        - name: redis
          image: redis:8.10.1-alpine
          args: [--appendonly, "yes", --appendfsync, always, --maxmemory, 2gb, --maxmemory-policy, noeviction]
          readinessProbe: { exec: { command: [sh, -c, redis-cli ping | grep PONG] } }
          resources: { requests: { cpu: 250m, memory: 3Gi } }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: redis }
spec:
  clusterIP: None
  selector: { app: redis }
  ports: [{ port: 6379 }]
---
# Redis has no password, so only gateways and workers may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: redis }
spec:
  podSelector: { matchLabels: { app: redis } }
  ingress:
    - from:
        - podSelector: { matchExpressions: [{ key: app, operator: In, values: [gateway, worker] }] }
