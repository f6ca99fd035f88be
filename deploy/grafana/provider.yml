apiVersion: 1
providers:
  - {name: aspire, type: file, options: {path: /etc/grafana/dashboards}}
