# For docker-compose.yml, and a model for other fixed addresses. The rules rely on the job names.
global:
  scrape_interval: 10s
  external_labels:
    # Where a browser finds the dashboard, for the links in alerts.
    aspire_dashboard: http://localhost:7400

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: aspire-sidecar
    static_configs: [{targets: ["sidecar:7410"]}]
  - job_name: aspire-stats
    static_configs: [{targets: ["stats:7411"]}]
  - job_name: aspire-trigger
    static_configs: [{targets: ["trigger:7412"]}]
  - job_name: aspire-dashboard
    static_configs: [{targets: ["dashboard:7400"]}]
  # With an [export] section:
  # - job_name: aspire-export
  #   static_configs: [{targets: ["export:7413"]}]
