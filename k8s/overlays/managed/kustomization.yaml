# With the database, broker and store that k8s/secrets/*.env name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: invarlab
resources:
  - ../../base
components:
  - ../../components/managed
  - ../../components/backups
  - ../../secrets # From `make secrets`.
  - ../../release # From `make images REGISTRY=...`.
