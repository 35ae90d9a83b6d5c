apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: spotter
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spotter}
  endpoints:
    - {port: http, interval: 15s}
