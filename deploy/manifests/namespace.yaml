apiVersion: v1
kind: Namespace
metadata:
  name: graceguard
  labels:
    pod-security.kubernetes.io/enforce: restricted
