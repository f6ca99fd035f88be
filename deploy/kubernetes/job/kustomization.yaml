apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
images:
  - {name: aspire, newTag: 0.1.0}
configMapGenerator:
  - {name: bload1-aspire, files: [aspire.toml]}
