apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: events, namespace: messaging}
