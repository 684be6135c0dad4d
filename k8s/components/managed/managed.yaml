# The usual ports, at any address. Patch in your own ports, and a `to` with your servers' addresses.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: managed-jobs
spec:
  podSelector:
    matchLabels: {invarlab/role: jobs}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}, {port: 6379}, {port: 6380}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: managed-store
spec:
  podSelector:
    matchExpressions: [{key: invarlab/role, operator: Exists}]
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}, {port: 9000}]
