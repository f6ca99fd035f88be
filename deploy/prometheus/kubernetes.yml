# Scrapes the pods of deploy/kubernetes, ready or not. Add it to the cluster's Prometheus, with rules.yml.
scrape_configs:
  - job_name: aspire
    scrape_interval: 10s
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: app.kubernetes.io/part-of=aspire}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], target_label: job}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
      - {source_labels: [__meta_kubernetes_namespace], target_label: environment}
