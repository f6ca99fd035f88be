apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: aspire, newTag: 0.1.0}
patches:
  - {path: pod.yaml, target: {kind: Deployment|StatefulSet}}
