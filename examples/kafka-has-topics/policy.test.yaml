apiVersion: graceguard.dev/v1
kind: PolicyTest
policy: policy.yaml
cases:
  - name: a Kafka with topics stays
    operation: DELETE
    object: kafka.yaml
    state: [topics.yaml]
    expect: {kafka-has-topics: deny}
  - name: a Kafka with no topics may go
    operation: DELETE
    object: kafka.yaml
    expect: {}
  - name: another Kafka's topics do not count
    operation: DELETE
    object: kafka.yaml
    state:
      - apiVersion: kafka.strimzi.io/v1beta2
        kind: KafkaTopic
        metadata: {name: orders, namespace: messaging, labels: {strimzi.io/cluster: logs}}
    expect: {}
  - name: topics in another namespace do not count
    operation: DELETE
    object: kafka.yaml
    state:
      - apiVersion: kafka.strimzi.io/v1beta2
        kind: KafkaTopic
        metadata: {name: orders, namespace: staging, labels: {strimzi.io/cluster: events}}
    expect: {}
