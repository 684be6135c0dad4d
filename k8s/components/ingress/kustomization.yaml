# The gateway under a host name, with TLS from the secret gateway-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ingress.yaml
