apiVersion: apps/v1
kind: Deployment
metadata:
  name: analysis
  labels: {invarlab/role: jobs}
spec:
  # No replicas, so that an apply does not undo `kubectl scale` or an autoscaler.
  selector:
    matchLabels: {app.kubernetes.io/name: analysis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: analysis, invarlab/role: jobs}
    spec:
      containers:
        - name: main
          image: invarlab-analysis
          command: [python, -m, invarlab_analysis]
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 10Gi}
            limits: {cpu: "3", memory: 12Gi}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            timeoutSeconds: 5
      volumes:
        # Three slots, each with up to INVARLAB_MAX_RESPONSE_BYTES.
        - name: scratch
          emptyDir: {sizeLimit: 200Gi}
