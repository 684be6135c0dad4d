# Managed state, a GPU, an ingress, and workers that scale.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: invarlab
resources:
  - ../../base
components:
  - ../../components/managed
  - ../../components/backups
  - ../../components/gpu
  - ../../components/ingress
  - ../../components/autoscaling
  - ../../secrets # From `make secrets`.
  - ../../release # From `make images REGISTRY=...`.
patches:
  - target: {kind: Ingress}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: &host invarlab.example.org}
      - {op: replace, path: /spec/tls/0/hosts/0, value: *host}
