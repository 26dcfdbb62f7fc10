# A Strimzi Kafka may be deleted only after its topics.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce
contact: "Ask in #platform."
customRules:
  - id: kafka-has-topics
    action: deny
    matchConstraints:
      resourceRules: [{apiGroups: [kafka.strimzi.io], apiVersions: ["*"], operations: [DELETE], resources: [kafkas]}]
    lookups:
      # In the request's namespace.
      topics: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaTopic}
    variables:
      - name: own
        expression: lookups.topics.filter(t, t.metadata.?labels[?'strimzi.io/cluster'].orValue('') == oldObject.metadata.name)
    validations:
      - expression: size(variables.own) == 0
        messageExpression: "'It still has ' + string(size(variables.own)) + ' topics. Delete them first.'"
