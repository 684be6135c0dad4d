# A volume for backups, and an idle pod in which to make and restore them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - backups.yaml
components:
  - ../restricted
