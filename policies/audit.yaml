# yaml-language-server: $schema=policy.schema.json
#
# The first step of a rollout: graceguard judges every request and changes nothing outside its own namespace.
# There is no denial, warning, pod annotation, Event, notification or removal. Logs, metrics and audit annotations say
# what would have happened, and `graceguard report --cluster` sums that up.
#
# The rules keep their defaults, as in recommended.yaml, so the log predicts what that policy would deny.
apiVersion: graceguard.dev/v1
kind: Policy
mode: audit

# To be told of stuck pods while admission is still silent:
# watchdog:
#   dryRun: false
#   notify: {urlFromEnv: PAGER_URL}

# Paste the overrides that `graceguard report` prints at the end of this file.
