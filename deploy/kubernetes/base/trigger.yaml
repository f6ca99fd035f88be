# One replica is active, and the other stands by. Their state is in Kafka.
apiVersion: apps/v1
kind: Deployment
metadata: {name: aspire-trigger}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-trigger}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aspire-trigger}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: aspire-trigger}}
      containers:
        - name: aspire
          args: [trigger]
          ports: [{name: http, containerPort: 7412}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: aspire-trigger}
spec:
  selector: {app.kubernetes.io/name: aspire-trigger}
  ports: [{name: http, port: 7412, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: aspire-trigger}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-trigger}
