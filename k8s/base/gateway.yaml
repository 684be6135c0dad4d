apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: {invarlab/role: jobs}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway, invarlab/role: jobs}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
      containers:
        - name: main
          image: invarlab-gateway
          command: [python, -m, invarlab_gateway]
          env:
            - {name: INVARLAB_LISTEN_ADDRESS, value: "0.0.0.0:8000"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            # With the database and the store, it can accept studies and serve results.
            httpGet:
              path: /readyz?exclude=broker&exclude=renderer&exclude=features
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Proxies go on sending for a moment after the pod has left the service.
            preStop:
              exec: {command: [sleep, "5"]}
      volumes:
        # Uploads on their way, of up to 16 GiB each.
        - name: scratch
          emptyDir: {sizeLimit: 64Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# Apart from the other, so that making that one a load balancer does not publish the metrics.
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: monitor, port: 9090, targetPort: monitor}
