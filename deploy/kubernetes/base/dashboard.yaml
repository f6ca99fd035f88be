# The volume holds history that the topics no longer do.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: aspire-dashboard}
spec:
  replicas: 1
  serviceName: aspire-dashboard
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aspire-dashboard}
    spec:
      containers:
        - name: aspire
          args: [dashboard]
          ports: [{name: http, containerPort: 7400}]
          # Not /readyz: with the bus away, the pages still show history, and say that it is stale.
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5}
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}
          volumeMounts: [{name: data, mountPath: /var/lib/aspire}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: aspire-dashboard}
spec:
  selector: {app.kubernetes.io/name: aspire-dashboard}
  ports: [{name: http, port: 7400, targetPort: http}]
