# Each replica has a spool of its own, of up to 1 GiB. Scale down only while aspire_spool_bytes is 0.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: aspire-sidecar}
spec:
  replicas: 2
  serviceName: aspire-sidecar
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-sidecar}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aspire-sidecar}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: aspire-sidecar}}
      containers:
        - name: aspire
          args: [sidecar]
          ports: [{name: http, containerPort: 7410}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 512Mi}}
          volumeMounts: [{name: data, mountPath: /var/lib/aspire}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: aspire-sidecar}
spec:
  selector: {app.kubernetes.io/name: aspire-sidecar}
  ports: [{name: http, port: 7410, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: aspire-sidecar}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-sidecar}
