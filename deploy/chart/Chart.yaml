apiVersion: v2
name: graceguard
description: Prevents, explains and safely resolves Kubernetes pods stuck in Terminating
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, terminating, statefulset]
