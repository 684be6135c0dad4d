# A stateful set gives each replica a cache of weights that outlasts an upgrade, and frees a
# replica's GPU before its successor asks for one.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: features
  labels: {invarlab/role: grpc}
spec:
  serviceName: features
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: features}
  template:
    metadata:
      labels: {app.kubernetes.io/name: features, invarlab/role: grpc}
    spec:
      containers:
        - name: main
          image: invarlab-features
          command: [python, -m, invarlab_features]
          env:
            - {name: INVARLAB_LISTEN_ADDRESS, value: "0.0.0.0:50052"}
            - {name: INVARLAB_WEIGHTS, value: /weights}
            - {name: INVARLAB_DEVICE, value: cpu}
          ports:
            - {name: grpc, containerPort: 50052}
          resources:
            requests: {cpu: "2", memory: 2Gi, ephemeral-storage: 10Gi}
            limits: {cpu: "4", memory: 6Gi}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            grpc: {port: 50052}
            timeoutSeconds: 10
          volumeMounts:
            - {name: weights, mountPath: /weights}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 200Gi}
  volumeClaimTemplates:
    - metadata:
        name: weights
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 30Gi}
---
# Headless: a caller asks each replica for its load, and takes the least busy.
apiVersion: v1
kind: Service
metadata:
  name: features
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: features}
  ports:
    - {name: grpc, port: 50052, targetPort: grpc}
