# Spotter as a KServe predictor, which answers the Open Inference Protocol over gRPC.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: detector
  labels:
    networking.kserve.io/visibility: cluster-local
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 10
    containers:
      - name: kserve-container
        image: spotter:0.1.0
        env:
          - name: SPOTTER_TOKEN
            valueFrom:
              secretKeyRef: {name: spotter, key: token}
          # For a model of your own, which KServe fetches:
          # - {name: STORAGE_URI, value: "s3://models/yolo11n/"}
          # - {name: SPOTTER_MODEL, value: /mnt/models/yolo11n.onnx}
        ports:
          # The name tells Knative that this is HTTP/2 without TLS.
          - {name: h2c, containerPort: 50051, protocol: TCP}
        resources:
          requests: {cpu: 2, memory: 512Mi}
          limits: {cpu: 2, memory: 2560Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
