apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {env: production}}
---
apiVersion: v1
kind: Namespace
metadata: {name: preview, labels: {env: test}}
