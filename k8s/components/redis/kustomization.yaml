# One Redis server, with no disk: the database owns job state, and lost messages are sent again.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - redis.yaml
components:
  - ../restricted
