# No pod takes connections unless a policy says so. Each may look up names and call within the
# namespace, where the other end's policy decides.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# From anywhere, since it asks for a key.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gateway}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: grpc
spec:
  podSelector:
    matchLabels: {invarlab/role: grpc}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {invarlab/role: jobs}}}]
      ports: [{port: 50051}, {port: 50052}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector:
    matchExpressions: [{key: invarlab/role, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {invarlab/monitoring: "true"}}}]
      ports: [{port: 9090}]
---
# Published weights come from the internet, and never from a private address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: downloads
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: features}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
