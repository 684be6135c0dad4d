# An NVIDIA GPU for each replica of the feature service, and a renderer that can keep it fed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: features
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: main
                env:
                  # Not auto: with the slim image or no driver, studies fail rather than crawl.
                  - {name: INVARLAB_DEVICE, value: cuda}
                resources:
                  requests: {memory: 4Gi}
                  limits: {memory: 8Gi, nvidia.com/gpu: 1}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: renderer
      spec:
        template:
          spec:
            containers:
              - name: main
                resources:
                  limits: {cpu: "8"}
