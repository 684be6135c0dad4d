# Scales the workers on queued work, with KEDA and no Prometheus. Or else use autoscaling.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - keda.yaml
