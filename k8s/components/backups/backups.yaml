apiVersion: apps/v1
kind: Deployment
metadata:
  name: admin
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: admin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: admin, invarlab/role: jobs}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: main
          image: invarlab-gateway
          command: [sleep, infinity]
          env:
            - {name: INVARLAB_SCRATCH, value: /tmp}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: services}
            - secretRef: {name: jobs}
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: backups, mountPath: /backups}
      volumes:
        - name: backups
          persistentVolumeClaim: {claimName: backups}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
