# A job with a sidecar of its own. Needs Kubernetes 1.29 or later.
apiVersion: batch/v1
kind: CronJob
metadata: {name: bload1}
spec:
  schedule: "0 5 * * *"
  # One spool has one sidecar at a time.
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            # It has no startup probe, so the job never waits for it: an early event waits in the outbox instead.
            - name: sidecar
              image: aspire
              args: [sidecar]
              restartPolicy: Always
              env:
                - {name: ASPIRE_CONFIG, value: /etc/aspire/aspire.toml}
                - &outbox {name: ASPIRE_OUTBOX, value: /var/lib/aspire/outbox}
              resources: {requests: {cpu: 20m, memory: 32Mi}, limits: {memory: 256Mi}}
              securityContext: &confined
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/aspire, readOnly: true}
                - &data {name: data, mountPath: /var/lib/aspire}
          containers:
            # Put the job's own image here, with the aspire binary in it, and its command after the `--`.
            - name: job
              image: aspire
              command: [aspire, run, Bload1, --, echo, loaded]
              env: [*outbox]
              resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 256Mi}}
              securityContext: *confined
              volumeMounts: [*data]
          volumes:
            - {name: config, configMap: {name: bload1-aspire}}
            # What Kafka has not taken when the pod ends is sent by the next run's sidecar.
            - {name: data, persistentVolumeClaim: {claimName: bload1-spool}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bload1-spool}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
