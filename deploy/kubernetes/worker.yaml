apiVersion: apps/v1
kind: Deployment
metadata: { name: worker }
spec:
  selector: { matchLabels: { app: worker } }
  template:
    metadata:
      labels: { app: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9101" }
    spec:
      automountServiceAccountToken: false
      # A drain takes up to DRAIN_S (8) plus the timeout of a write in flight (30).
      terminationGracePeriodSeconds: 45
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: worker
          image: toolsolve
          command: [toolsolve, worker, --metrics-host, 0.0.0.0, --metrics-port, "9101"]
          envFrom: [{ configMapRef: { name: settings } }, { secretRef: { name: secrets } }]
          ports: [{ name: http, containerPort: 9101 }]
          readinessProbe: { httpGet: { path: /metrics, port: http } }
          resources: { requests: { cpu: 500m, memory: 1Gi } }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: data, mountPath: /data }]
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker }
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Busy workers that keep up also leave the queue empty, so scale down one at a time.
        scaleDown: { policies: [{ type: Pods, value: 1, periodSeconds: 300 }] }
  triggers:
    - type: metrics-api
      metadata:
        url: http://gateway.toolsolve:8000/metrics
        format: prometheus
        valueLocation: toolsolve_queue_depth
        targetValue: "16"
