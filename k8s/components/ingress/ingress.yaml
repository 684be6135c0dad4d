apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
  annotations:
    # Uploads stream through, and the gateway applies its own limit.
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    # Events arrive as they happen.
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    # The answer to an upload comes only once the store has all of it.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
spec:
  tls:
    - hosts: [invarlab.example.org]
      secretName: gateway-tls
  rules:
    - host: invarlab.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: gateway, port: {name: http}}
