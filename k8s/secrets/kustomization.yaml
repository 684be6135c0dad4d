# `make secrets` writes the two files, which git ignores.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
secretGenerator:
  - name: services
    envs: [services.env]
  - name: jobs
    envs: [jobs.env]
