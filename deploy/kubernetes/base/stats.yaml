# The replicas share the shards. Their state is in Kafka.
apiVersion: apps/v1
kind: Deployment
metadata: {name: aspire-stats}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-stats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aspire-stats}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: aspire-stats}}
      containers:
        - name: aspire
          args: [stats]
          ports: [{name: http, containerPort: 7411}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: aspire-stats}
spec:
  selector: {app.kubernetes.io/name: aspire-stats}
  ports: [{name: http, port: 7411, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: aspire-stats}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-stats}
