apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: analysis
spec:
  scaleTargetRef: {name: analysis}
  # Workers also release waiting steps and collect garbage, so one always runs.
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: metrics-api
      metadata:
        # The second part of the host is the namespace.
        url: http://metrics.invarlab.svc:9090/metrics
        format: prometheus
        valueLocation: invarlab_slots_wanted
        # One less than INVARLAB_WORKER_SLOTS, since some are kept for small jobs.
        targetValue: "2"
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}
