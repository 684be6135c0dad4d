apiVersion: apps/v1
kind: Deployment
metadata:
  name: renderer
  labels: {invarlab/role: grpc}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: renderer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: renderer, invarlab/role: grpc}
    spec:
      containers:
        - name: main
          image: invarlab-renderer
          command: [python, -m, invarlab_renderer]
          env:
            - {name: INVARLAB_LISTEN_ADDRESS, value: "0.0.0.0:50051"}
          ports:
            - {name: grpc, containerPort: 50051}
          resources:
            requests: {cpu: "1", memory: 1536Mi, ephemeral-storage: 2Gi}
            limits: {cpu: "4", memory: 4Gi}
          startupProbe:
            grpc: {port: 50051, service: liveness}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            grpc: {port: 50051, service: liveness}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            grpc: {port: 50051}
            timeoutSeconds: 10
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 64Gi}
---
# Headless: a caller asks each replica for its load, and takes the least busy.
apiVersion: v1
kind: Service
metadata:
  name: renderer
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: renderer}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
