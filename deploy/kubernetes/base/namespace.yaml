apiVersion: v1
kind: Namespace
metadata:
  name: spotter
  labels:
    pod-security.kubernetes.io/enforce: restricted
