apiVersion: apps/v1
kind: Deployment
metadata:
  name: nextpick
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: &pods {app.kubernetes.io/component: service}
  template:
    metadata:
      labels: *pods
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set variables named NEXTPICK_*.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *pods
      containers:
        - name: service
          image: nextpick-service
          command: [nextpick]
          # A pod that is told to stop answers on, until every node and proxy has heard of it.
          args: [serve, --first-day, --lame-duck=10]
          envFrom:
            - configMapRef: {name: nextpick}
            - secretRef: {name: nextpick-keys}
            - secretRef: {name: nextpick-storage}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: # Five minutes to copy the model and count the crowd.
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 2Gi}
            limits: {cpu: "2", memory: 2Gi, ephemeral-storage: 10Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: nextpick
spec:
  selector: {app.kubernetes.io/component: service}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nextpick
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: service}
