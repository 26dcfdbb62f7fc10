# For scripts/code-cache.js.
apiVersion: graceguard.dev/v1
kind: Policy
mode: warn
