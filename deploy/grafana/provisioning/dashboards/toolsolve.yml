apiVersion: 1
providers:
  - name: toolsolve
    type: file
    options: { path: /etc/grafana/dashboards }
