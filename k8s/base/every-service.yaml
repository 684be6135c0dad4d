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
          env:
            # They would otherwise start a thread for each core of the node.
            - name: INVARLAB_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: services}
          ports:
            - {name: monitor, containerPort: 9090}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
