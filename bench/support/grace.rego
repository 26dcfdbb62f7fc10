package system

# The upper limit of grace-period-limits, and nothing else.
default allowed := true

allowed := false if input.request.object.spec.terminationGracePeriodSeconds > 86400

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": allowed},
}
