apiVersion: batch/v1
kind: CronJob
metadata:
  name: nextpick-training
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 72000
      template:
        metadata:
          labels: {app.kubernetes.io/component: training}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          # These run in turn. Archiving is first, so the store's log empties even if training fails.
          initContainers:
            - &step
              name: archive
              image: nextpick-trainer
              command: [nextpick]
              args: [events, /archive/events.parquet, --trim]
              envFrom:
                - configMapRef: {name: nextpick}
                - secretRef: {name: nextpick-storage}
                - secretRef: {name: nextpick-log, optional: true}
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: archive, mountPath: /archive}
            - <<: *step
              name: train
              args:
                - train
                - $(NEXTPICK_LOG)
                - --items=$(NEXTPICK_ITEMS)
                - --out=$(NEXTPICK_MODELS)
                - --warm
                - --compare
              resources:
                requests: {cpu: "2", memory: 4Gi, ephemeral-storage: 10Gi}
                limits: {memory: 8Gi}
          containers:
            - <<: *step
              name: prune
              args: [models, prune]
          volumes:
            - {name: tmp, emptyDir: {}}
            - name: archive
              persistentVolumeClaim: {claimName: nextpick-archive}
---
# The only copy of the events that have left the store. Back it up.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: nextpick-archive
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
