# graceguard.yaml is the chart with its default values. The namespace is also in arguments and selectors, so to change
# it, or anything but the image and the policy, render the chart yourself: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - graceguard.yaml
