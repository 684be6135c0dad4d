apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: analysis
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: analysis}
  # Workers also release waiting steps and collect garbage, so one always runs.
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: invarlab_slots_wanted}
        # One less than INVARLAB_WORKER_SLOTS, since some are kept for small jobs.
        target: {type: AverageValue, averageValue: "2"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
