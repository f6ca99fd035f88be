apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [sidecar.yaml, stats.yaml, trigger.yaml, dashboard.yaml]
components: [../common]
# Its name has a hash of the file, so a change rolls the pods.
configMapGenerator:
  - {name: aspire, files: [aspire.toml]}
