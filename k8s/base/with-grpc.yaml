# The renderer and the feature service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            # They would otherwise start a thread for each core of the node.
            - name: INVARLAB_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
