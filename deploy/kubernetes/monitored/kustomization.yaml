# For a cluster with the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spotter
resources: [../base, service-monitor.yaml]
