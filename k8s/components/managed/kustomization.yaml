# Lets the services reach a database, broker and store outside the namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - managed.yaml
