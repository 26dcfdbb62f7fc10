/** A line of the webhook's log in audit mode, for a request that `enforce` would deny. `finding` changes its finding. */
export function decisionLine({ finding, ...fields } = {}) {
  return JSON.stringify({
    level: 'info',
    time: '2027-01-05T10:00:00.000Z',
    uid: 'b1c1f0de-0000-4000-8000-000000000000',
    operation: 'DELETE',
    resource: 'statefulsets',
    kind: 'StatefulSet',
    namespace: 'shop',
    name: 'db',
    user: 'alice',
    dryRun: false,
    mode: 'audit',
    allowed: true,
    findings: [
      {
        rule: 'statefulset-scale-first',
        action: 'audit',
        enforced: 'deny',
        loweredBy: ['mode'],
        message: 'shop/db still has 3 replicas; deleting it stops them all at once, in no order.',
        ...finding,
      },
    ],
    ...fields,
    msg: 'decision',
  });
}
