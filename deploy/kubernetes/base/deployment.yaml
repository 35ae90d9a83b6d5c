apiVersion: apps/v1
kind: Deployment
metadata:
  name: spotter
spec:
  # The autoscaler sets the number of replicas.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      # They would be variables that start with SPOTTER_, like the server's settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: spotter}
      containers:
        - name: spotter
          image: spotter:0.1.0
          env:
            - {name: SPOTTER_LOG_FORMAT, value: json}
            # Within this time, a new replica gets its share of the cameras.
            - {name: SPOTTER_MAX_CONNECTION_AGE_S, value: "60"}
            - name: SPOTTER_TOKEN
              valueFrom:
                secretKeyRef: {name: spotter, key: token}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          # The server starts a thread for each CPU of the limit. The limit on memory holds its
          # buffers, and the worst picture that it admits on each thread.
          resources:
            requests: {cpu: 2, memory: 512Mi}
            limits: {cpu: 2, memory: 2560Mi}
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50051}
            timeoutSeconds: 3
          lifecycle:
            # It serves on while its address leaves the DNS and the balancers.
            preStop:
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
