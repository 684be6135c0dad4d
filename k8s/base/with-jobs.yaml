# The gateway and the workers. The other two open users' files, and cannot reach the job state.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        # Pods that start together take turns, under a lock in the database.
        - name: migrate
          image: invarlab-gateway
          command: [python, -m, invarlab_core.admin, migrate]
          envFrom:
            - secretRef: {name: jobs}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: main
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: services}
            - secretRef: {name: jobs}
