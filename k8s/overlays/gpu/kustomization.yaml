# Everything in the cluster, with a GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: invarlab
resources:
  - ../../base
components:
  - ../../components/postgres
  - ../../components/redis
  - ../../components/store
  - ../../components/backups
  - ../../components/gpu
  - ../../secrets # From `make secrets`.
  - ../../release # From `make images REGISTRY=...`.
