# Scales the workers on queued work, through an external metrics adapter. Or else use keda.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - autoscaling.yaml
