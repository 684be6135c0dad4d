# One SeaweedFS server in the cluster, as the S3 store.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - store.yaml
components:
  - ../restricted
