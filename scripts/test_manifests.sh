#!/usr/bin/env bash
# Checks the Compose file, and applies the Kubernetes manifests to a real control plane that has no
# nodes. The ServiceMonitor and the InferenceService are checked if their definitions are given.
# It needs micromamba, for conda-forge's builds of these programs.
# Usage: scripts/test_manifests.sh [CRD_FILE...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/build/kubernetes
[ -x "$tools/bin/kubectl" ] || micromamba create --quiet --yes --prefix "$tools" -c conda-forge \
  docker-compose etcd kubernetes-client kubernetes-server
PATH=$tools/bin:$PATH

docker-compose --file "$root/deploy/compose.yaml" config --format json | python3 -c '
import json, sys
hosts = {port.get("host_ip") for it in json.load(sys.stdin)["services"].values() for port in it["ports"]}
assert hosts == {"127.0.0.1"}, f"Compose publishes ports on {hosts}"'

state=$(mktemp -d)
trap 'jobs -p | xargs -r kill -KILL; wait 2> /dev/null; rm -r "$state"' EXIT
host=127.0.0.10
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" > "$state/tokens"
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext "subjectAltName=IP:$host" \
  -keyout "$state/key" -out "$state/certificate" 2> /dev/null
export KUBECONFIG=$state/config KUBECACHEDIR=$state/cache
{
  kubectl config set-cluster test --server "https://$host:16443" --certificate-authority "$state/certificate"
  kubectl config set-credentials test --token "$token"
  kubectl config set-context test --cluster test --user test --namespace spotter
  kubectl config use-context test
} > /dev/null

etcd --data-dir "$state/etcd" --listen-peer-urls "http://$host:12380" \
  --{listen,advertise}-client-urls="http://$host:12379" &> "$tools/etcd.log" &
kube-apiserver --etcd-servers "http://$host:12379" --{bind,advertise}-address=$host --secure-port 16443 \
  --endpoint-reconciler-type none --token-auth-file "$state/tokens" --service-account-issuer test \
  --tls-cert-file "$state/certificate" \
  --{tls-private-key,service-account-key,service-account-signing-key}-file="$state/key" &> "$tools/api.log" &
await() { timeout 120 sh -c 'until "$@" > /dev/null 2>&1; do sleep 1; done' - "$@"; }
await kubectl get --raw /readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers deployment,replicaset,disruption,horizontalpodautoscaling,serviceaccount \
  &> "$tools/controllers.log" &

apply() { kubectl apply --validate=strict --warnings-as-errors "$@"; }
apply --kustomize "$root/deploy/kubernetes/base"
# So the autoscaler has found the Deployment, the namespace's policy admits its pods, and the
# budget and the Service select them.
kubectl wait --for 'jsonpath={.status.expectedPods}=2' --timeout 120s poddisruptionbudget/spotter
selector=$(kubectl get service spotter --output wide --no-headers | awk '{ print $NF }')
[ "$(kubectl get pods --selector "$selector" --output name | wc -l)" = 2 ]

for definition in "$@"; do
  kubectl create --filename "$definition"
  await kubectl wait --for condition=Established --filename "$definition"
done
apply_if_defined() {
  if kubectl get crd "$1" &> /dev/null; then apply "${@:2}"; else echo "Not checked: $1"; fi
}
apply_if_defined servicemonitors.monitoring.coreos.com --kustomize "$root/deploy/kubernetes/monitored"
apply_if_defined inferenceservices.serving.kserve.io --filename "$root/deploy/kserve"
