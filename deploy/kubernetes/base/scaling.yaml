apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: spotter
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: spotter}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # Cameras take a minute to reach a new replica. Until then the old ones still look busy.
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 120}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spotter
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spotter}
