apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {name: orders, namespace: messaging, labels: {strimzi.io/cluster: events}}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {name: payments, namespace: messaging, labels: {strimzi.io/cluster: events}}
