apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spotter
labels:
  - pairs: {app.kubernetes.io/name: spotter}
    includeSelectors: true
resources: [namespace.yaml, deployment.yaml, service.yaml, scaling.yaml]
