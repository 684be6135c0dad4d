apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 330
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: main
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: services}
          ports:
            - {name: monitor, containerPort: 9090}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
