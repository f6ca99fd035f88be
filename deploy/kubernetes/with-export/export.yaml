# The volume holds only the position. Without it everything is sent again, which doubles nothing.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: aspire-export}
spec:
  replicas: 1
  serviceName: aspire-export
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: aspire-export}
  template:
    metadata:
      labels: {app.kubernetes.io/name: aspire-export}
    spec:
      containers:
        - name: aspire
          args: [export]
          ports: [{name: http, containerPort: 7413}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5}
          resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 512Mi}}
          volumeMounts: [{name: data, mountPath: /var/lib/aspire}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: aspire-export}
spec:
  selector: {app.kubernetes.io/name: aspire-export}
  ports: [{name: http, port: 7413, targetPort: http}]
