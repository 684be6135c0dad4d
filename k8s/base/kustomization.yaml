# The four services. An overlay adds the secrets, the images, and somewhere to keep state.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - gateway.yaml
  - analysis.yaml
  - renderer.yaml
  - features.yaml
  - budgets.yaml
  - network.yaml
components:
  - ../components/restricted
configMapGenerator:
  - name: settings
    literals:
      - INVARLAB_RENDERER_ADDRESS=renderer:50051
      - INVARLAB_FEATURES_ADDRESS=features:50052
      - INVARLAB_MONITOR_ADDRESS=0.0.0.0:9090
      - INVARLAB_SCRATCH=/scratch
      # Then running steps are handed back. Keep it below the pods' grace period.
      - INVARLAB_DRAIN_SECONDS=300
      # The services have thread pools of their own.
      - OMP_NUM_THREADS=1
      - OPENBLAS_NUM_THREADS=1
patches:
  - path: every-service.yaml
    target: {labelSelector: invarlab/role}
  - path: with-jobs.yaml
    target: {labelSelector: invarlab/role=jobs}
