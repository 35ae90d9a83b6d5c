# Headless: clients learn every replica's address, and spread their calls. A cluster IP would tie
# each client to one replica.
apiVersion: v1
kind: Service
metadata:
  name: spotter
spec:
  clusterIP: None
  ports:
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8080}
