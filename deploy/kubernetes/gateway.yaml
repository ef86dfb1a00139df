apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway }
spec:
  replicas: 2
  selector: { matchLabels: { app: gateway } }
  template:
    metadata:
      labels: { app: gateway }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: gateway
          image: toolsolve
          command: [toolsolve, gateway, --host, 0.0.0.0, --port, "8000"]
          envFrom: [{ configMapRef: { name: settings } }, { secretRef: { name: secrets } }]
          ports: [{ name: http, containerPort: 8000 }]
          # Not /readyz: with no worker ready, a gateway must still queue tasks and report metrics.
          readinessProbe: { httpGet: { path: /healthz, port: http } }
          resources: { requests: { cpu: 500m, memory: 1Gi } }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: data, mountPath: /data }]
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }]
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec:
  selector: { app: gateway }
  ports: [{ port: 8000, targetPort: http }]
