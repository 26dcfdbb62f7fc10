// Error texts in the forms that clouds, databases and operators write them. The classes are model-labelled.
import t from 'tap';
import { leadingError } from '#src/diagnosis/errors.js';
import { errorCause, errorSteps } from '#src/explain/errors.js';
import { classify, soundsLikeFailure } from '#src/kube/errors/classify.js';
import { SIGNS } from '#src/kube/errors/signs.js';

const AWS = 'operation error EC2: DeleteSubnet, https response error StatusCode: 400, RequestID: 404c-403a, api error';
const rbac = (verb, resource, rest = 'in API group "" in the namespace "shop"') =>
  `${resource} "a" is forbidden: User "system:serviceaccount:ops:acme" cannot ${verb} resource "${resource}" ${rest}`;

// biome-ignore format: a table reads best with one row to a line
const TEXTS = {
  rbac: [
    rbac('delete', 'configmaps'),
    `Failure executing: PUT at: https://10.96.0.1/apis/x. Message: Forbidden! ${rbac('update', 'widgets')}`,
    `Failed to watch *v1.Secret: failed to list *v1.Secret: ${rbac('list', 'secrets', 'at the cluster scope')}`,
  ],
  permission: [
    'AccessDenied: User: arn:aws:sts::1:assumed-role/a/b is not authorized to perform: iam:DeleteRole on resource: role x',
    `${AWS} UnauthorizedOperation: You are not authorized to perform this operation.`,
    "googleapi: Error 403: Required 'compute.disks.delete' permission for 'projects/p/zones/z/disks/d', forbidden",
    "rpc error: code = PermissionDenied desc = Permission 'pubsub.topics.delete' denied on resource (or it may not exist).",
    "AuthorizationFailed: The client 'c' does not have authorization to perform action 'Microsoft.Network/publicIPAddresses/delete'",
    'Error making API request. URL: DELETE https://vault:8200/v1/sys/policy/a Code: 403. Errors: * permission denied',
    'pq: must be owner of database shop',
    'org.apache.kafka.common.errors.TopicAuthorizationException: Authorization failed.',
    '403 POST https://api.github.com/orgs/a/actions/runners: 403 Forbidden',
    'DB::Exception: operator: Not enough privileges',
  ],
  admission: [
    'admission webhook "validate.kyverno.svc-fail" denied the request: resource is not found in the allow list',
    'Internal error occurred: failed calling webhook "v.acme.io": Post "https://a.b.svc:443/x": service "a" not found',
    `pvc "a" is forbidden: ValidatingAdmissionPolicy 'backup' with binding 'backup' denied request: no`,
  ],
  restricted: [
    'pods "cleanup-x" is forbidden: violates PodSecurity "restricted:latest": privileged',
    'jobs.batch "cleanup" is forbidden: exceeded quota: tight, requested: count/jobs.batch=1',
  ],
  protected: [
    'volume deletion is protected',
    'InvalidParameterCombination: Cannot delete protected DB Instance, please disable deletion protection and try again.',
    "OperationNotPermitted: Load balancer 'arn' cannot be deleted because deletion protection is enabled",
    "The instance 'i-1' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.",
    'ERROR CODE: ScopeLocked The scope cannot perform delete operation because following scope(s) are locked',
    'googleapi: Error 400: Invalid resource usage: Resource cannot be deleted if it is protected against deletion.',
    'CANNOT_TERMINATE_CLUSTER_WHEN_TERMINATION_PROTECTION_ENABLED',
    'Error: Instance cannot be destroyed. Resource has lifecycle.prevent_destroy set',
  ],
  invalid: [
    'Widget.acme.io "a" is invalid: spec.size: Required value',
    'Secret "a" is invalid: [data: Too long: must have at most 1048576 bytes]',
  ],
  'read-only': ['pq: cannot execute DROP DATABASE in a read-only transaction', 'Code: 503. Errors: * Vault is sealed'],
  'program-missing': ['exec: "helm": executable file not found in $PATH', "ModuleNotFoundError: No module named 'boto3'"],
  credentials: [
    'code = Unavailable desc = no secrets have been provided',
    'WRONGPASS invalid username-password pair',
    'the server has asked for the client to provide credentials',
    `${AWS} AuthFailure: AWS was not able to validate the provided access credentials`,
    'StatusCode: 403, ExpiredToken: The security token included in the request is expired',
    'StatusCode: 403, InvalidClientTokenId: The security token included in the request is invalid.',
    'failed to refresh cached credentials, no EC2 IMDS role found, StatusCode: 404',
    'AADSTS7000222: The provided client secret keys for app are expired.',
    'oauth2: cannot fetch token: 400 Bad Request Response: {"error":"invalid_grant"}',
    'pq: password authentication failed for user "admin"',
    "Error 1045 (28000): Access denied for user 'root'@'10.0.0.1' (using password: YES)",
    'error getting ClusterInformation: connection is unauthorized: Unauthorized',
    'GET https://api.github.com/repos/a/b: 401 Bad credentials []',
    'ssh: unable to authenticate',
    'Your session has expired',
  ],
  certificate: [
    'Get "https://vault:8200/v1/x": tls: failed to verify certificate: x509: certificate has expired or is not yet valid',
    'javax.net.ssl.SSLHandshakeException: PKIX path building failed: unable to find valid certification path',
  ],
  throttled: [
    `${AWS} RequestLimitExceeded: Request limit exceeded.`,
    'Throttling: Rate exceeded status code: 400',
    'googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded',
    'RESPONSE 429: 429 Too Many Requests',
  ],
  network: [
    'Get "https://10.0.0.9:6443/version": dial tcp 10.0.0.9:6443: connect: connection refused',
    'dial tcp: lookup keycloak.sso.svc on 10.96.0.10:53: no such host',
    'kafka: client has run out of available brokers to talk to',
    'Kubernetes cluster unreachable: Get "https://a.example/version": net/http: TLS handshake timeout',
    'rpc error: code = Unavailable desc = error reading from server: EOF',
    'Delete "https://es:9200/idx": context deadline exceeded',
    'unexpected status 503',
    'server selection error: context deadline exceeded, current topology: { Type: Unknown }',
    'connect ENETUNREACH 10.0.0.1:443',
    'getaddrinfo EAI_AGAIN api.example.com',
    'java.net.SocketTimeoutException: Connect timed out',
    'NewConnectionError: Failed to establish a new connection: [Errno 111]',
    'TimeoutException: Timed out waiting for a node assignment. Call: deleteTopics',
    'lookup db.shop.svc on 10.96.0.10:53: server misbehaving',
    'GET http://a.b:80/ giving up after 5 attempts',
    'no healthy upstream',
  ],
  conversion: ['conversion webhook for a.io/v1, Kind=B failed: Post "https://a.b.svc:443/convert": service "a" not found'],
  'not-empty': [
    'BucketNotEmpty: The bucket you tried to delete is not empty',
    'googleapi: Error 409: The bucket you tried to delete is not empty., conflict',
    'HostedZoneNotEmpty: The specified hosted zone contains non-required resource record sets',
    'Error trying to delete bucket b containing objects without `force_destroy` set to true',
  ],
  'in-use': [
    'cannot delete project: 3 applications are linked to it',
    'zone has 4 records, refusing to delete',
    'the project contains repositories, can not be deleted',
    'volume is published to node w1',
    'cannot delete a bus with 2 Listeners connected', "the pool can't be removed while there are Leases referencing it",
    'Cannot delete or update a parent row: a foreign key constraint fails',
    'One or more ports have an IP allocation from this subnet',
    `${AWS} DependencyViolation: The subnet 'subnet-1' has dependencies and cannot be deleted.`,
    'DependencyViolation: resource sg-1 has a dependent object',
    "ResourceInUse: Target group 'arn' is currently in use by a listener or a rule",
    'DeleteConflict: Cannot delete entity, must detach all policies first.',
    'VolumeInUse: Volume vol-1 is currently attached to i-1',
    "googleapi: Error 400: The network resource 'n' is already being used by 'fw', resourceInUseByAnotherResource",
    'InUseSubnetCannotBeDeleted: Subnet a is in use by /subscriptions/s/nic and cannot be deleted.',
    'rpc error: code = FailedPrecondition desc = snapshot has dependent clones',
    'rbd: image has watchers - not removing',
    'pq: database "shop" is being accessed by other users',
    'pq: role "shop" cannot be dropped because some objects depend on it',
    'CephCluster "a/b" will not be deleted until all dependents are removed: CephBlockPool: [pool]',
    'The session jobs [rollup] should be deleted first',
    'Blocking deletion while usages still exist',
    'persistentvolume pv-1 is still attached to node node-a',
  ],
  'object-missing': [
    'connect failed: cannot get referenced ProviderConfig: ProviderConfig.aws.upbound.io "default" not found',
    'delete failed: cannot get credentials secret: Secret "expired-token" not found',
    'error getting app project "team": appproject.argoproj.io "team" not found',
    'failed to delete volume: secrets \\"csi-creds\\" not found',
    'failed to resolve app config: failed to get kubernetes secret: "runners/app"',
    'Application referencing project team which does not exist',
    "key 'password' not found in secret db",
    'could not delete user: RabbitmqCluster.rabbitmq.com "bus" not found, failed to get client',
  ],
  'kind-missing': [
    'no matches for kind "ServiceMonitor" in version "monitoring.coreos.com/v1"',
    'uninstallation failed: unable to build kubernetes objects for delete: resource mapping not found, ensure CRDs are installed first',
    'failed to list *v1beta1.PodDisruptionBudget: the server could not find the requested resource',
  ],
  'already-gone': [
    "Unknown database 'app'",
    'KMSInvalidStateException: key a is pending deletion',
    'no matching subnet found',
    'ResourceNotFoundException: Requested resource not found',
    'failed to delete AdminUser: status 404',
    `${AWS} InvalidSubnetID.NotFound: The subnet ID 'subnet-1' does not exist`,
    "StatusCode: 400, WAFNonexistentItemException: AWS WAF couldn't perform the operation",
    'NoSuchEntity: The role with name a cannot be found.',
    "googleapi: Error 404: The resource 'projects/p/disks/d' was not found, notFound",
    "ResourceGroupNotFound: Resource group 'rg' could not be found.",
    'rpc error: code = NotFound desc = volume "pvc-1" not found',
    'pq: database "preview" does not exist',
    'code: 404 reason: Topic not exist',
    'uninstall: Release not loaded: web: release: not found',
    'failed to delete deployment: deployments.apps "web" not found',
    "failed to find VirtualMachine for node: node wasn't found",
  ],
  'namespace-closed': ['jobs.batch "a" is forbidden: unable to create new content in namespace shop because it is being terminated'],
  disabled: ['kafka server: Topic deletion is disabled.', 'deleting pools is not allowed'],
  rejected: [
    'invalid UUID length: 0',
    'pq: syntax error at or near "-"',
    "400 Bad Request: Can't remove master realm",
    'terminal error: region is not supported',
    'rpc error: code = InvalidArgument desc = volume ID is malformed',
    'InvalidParameterValue: the size is invalid',
    'remove /var/lib/kubelet/x: file name too long',
  ],
  panic: ['panic: runtime error: invalid memory address or nil pointer dereference', 'java.lang.NullPointerException',
    "AttributeError: 'NoneType' object has no attribute 'get'", "TypeError: Cannot read properties of undefined (reading 'name')"],
  paused: ['Reconciliation is paused via the pause annotation', 'Reconciliation is suspended for this object'],
  approval: ['Resource { ConfigMap a b} requires manual confirmation to delete', 'Plan is waiting for approval'],
  hook: ['Waiting for 1 PostDelete hooks to complete', 'uninstall failed: job cleanup failed: BackoffLimitExceeded'],
  waiting: ['Waiting for infrastructure to be deleted', '3 objects remaining for deletion'],
  'delete-conflict': ['failed to delete subnet a: expected [202 204], but got 409 instead'],
  'wrong-state': ['InvalidDBInstanceState: Instance db is not in available state', 'Code: 403 IncorrectDiskStatus'],
  'reference-grant': ['no ReferenceGrant allows this reference', 'RefNotPermitted'],
  defect: [
    'Widget.acme.io "a" is invalid: metadata.finalizers: Forbidden: no new finalizers can be added if the object is being deleted',
    'no kind is registered for the type v1.Plant in scheme',
    'Index with name field:spec.nodeName does not exist',
  ],
  eviction: ["cannot evict pod as it would violate the pod's disruption budget", 'Drain not completed yet'],
  'no-pod': ['no ready pods found for cluster a', 'unable to upgrade connection: container not found ("db")'],
  locked: ['an operation with the given Snapshot ID a already exists', 'Error acquiring the state lock', 'Another operation (install/upgrade/rollback) is in progress'],
  quorum: ['removing this member would break quorum', 'not enough replicas to decommission node 3'],
  anonymous: ['secrets is forbidden: User "system:anonymous" cannot list resource "secrets"'],
  'api-disabled': ['Error 403: API has not been used in project 1 before or it is disabled, accessNotConfigured'],
  'cache-sync': ['failed to wait for plant caches to sync: timed out waiting for cache to be synced'],
  standby: ['attempting to acquire leader lease ops/a...'],
  'input-missing': ['unable to clone repo: reference not found', 'chart "web" not found'],
  full: ['write /data/wal: no space left on device'],
  exists: ['jobs.batch "cleanup" already exists'],
  'bad-state': [
    'load balancer 24a6 is not ACTIVE, current provisioning status: ERROR',
  ],
  ignored: ['Ignoring ingress because of error while validating ingress class', 'object is not managed by this instance'],
  instructed: ['outcome unknown: remove the acme.io/pending annotation to go on'],
  conflict: ['Operation cannot be fulfilled on widgets.acme.io "a": the object has been modified'],
  unset: ['no region specified', 'spec.bucket must be set', 'missing required field: zone'],
  'server-error': ['Status: 500, Message: "internal server error"', 'got 500 from the backend'],
  unknown: ['requeuing with rate limit: data pending', 'exit status 1', 'lstat devtmpfs: no such file or directory', 'request 401-404 on port 5030 failed', ''],
};

t.test('each error gets its sign', async (t) => {
  t.same(Object.keys(TEXTS).sort(), Object.keys(SIGNS).sort());
  for (const [sign, texts] of Object.entries(TEXTS)) for (const text of texts) t.equal(classify(text).sign, sign, text);
});

t.test('what an error names', async (t) => {
  const rule = { user: 'system:serviceaccount:ops:acme', verb: 'delete', resource: 'configmaps', namespace: 'shop' };
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    [TEXTS.rbac[0], { rule }],
    [JSON.stringify(JSON.stringify(TEXTS.rbac[0])), { rule }],
    [TEXTS.permission[0], { permission: 'iam:DeleteRole' }],
    [TEXTS.permission[2], { permission: 'compute.disks.delete' }],
    [TEXTS.permission[4], { permission: 'Microsoft.Network/publicIPAddresses/delete' }],
    [TEXTS.admission[2], { admission: { by: 'policy', name: 'backup' } }],
    [TEXTS.network[0], { endpoint: 'https://10.0.0.9:6443' }],
    ['connect ECONNREFUSED 127.0.0.1:5432', { endpoint: '127.0.0.1:5432' }],
    [TEXTS.network[1], { endpoint: 'keycloak.sso.svc' }],
    ['Get "https://root:hunter2@db.example/x": dial tcp: i/o timeout', { endpoint: 'https://db.example' }],
    [TEXTS['object-missing'][0], { object: { kind: 'ProviderConfig', name: 'default' } }],
    [TEXTS['object-missing'][4], { object: { kind: 'secret', namespace: 'runners', name: 'app' } }],
    ['failed to get Secret clinic/key: secrets "key" not found', { object: { namespace: 'clinic', name: 'key' } }],
    [TEXTS['kind-missing'][0], { object: { kind: 'CustomResourceDefinition', name: 'ServiceMonitor' } }],
  ];
  for (const [text, named] of rows) t.has(classify(text), named, text);
});

t.test('success and progress are not failures', async (t) => {
  const calm = [
    'successfully synced (all tasks run)',
    'Deleting load balancer',
    '1 succeeded; 0 failed.',
    'done, err=<nil>',
  ];
  for (const text of calm) t.notOk(soundsLikeFailure(text), text);
  for (const text of ['sync was not successful: it failed', 'BucketNotEmpty']) t.ok(soundsLikeFailure(text), text);
});

t.test('only the start of a huge text is read', async (t) => {
  for (const filler of ['a', 'a ', '"', '\\', 'a.', 'has '])
    t.equal(classify(`${filler.repeat(1_000_000)} connection refused`).class, 'other', filler);
});

const MINUTE = 60_000;
const event = (message, minute) => ({ source: 'Event/Failed', message, lastAt: minute * MINUTE });
const logged = (message, minute, more) => ({ ...event(message, minute), source: 'Log/ops/acme', ...more });
const condition = (message, minute) => ({ source: 'Widget/a', message, changedAt: minute * MINUTE });

t.test('which error leads, for a deletion at minute 100', async (t) => {
  const [gone, busy] = ['NoSuchBucket', 'BucketNotEmpty'];
  // biome-ignore format: a table reads best with one row to a line
  const rows = [
    ['an exact error before a vague one', [logged('cleanup failed', 150), event(busy, 149)], busy],
    ['a new vague error before an old exact one', [logged('cleanup failed', 150), event(gone, 101)], 'cleanup failed'],
    ['no Event from before the deletion', [event(gone, 99)], undefined],
    ['a log before an old condition', [logged('cleanup failed', 150), condition(gone, 5)], 'cleanup failed'],
    ['an old condition before nothing', [condition(busy, 5)], busy],
    ['no condition that only reports progress', [condition('Deleting', 100)], undefined],
    ['no update conflict', [logged(TEXTS.conflict[0], 150)], undefined],
    ['a failure that stops the whole controller', [logged(TEXTS.rbac[2], 150, { general: true })], TEXTS.rbac[2]],
    ['no other failure that is not about the object', [logged(gone, 150, { general: true })], undefined],
  ];
  for (const [title, errors, text] of rows) t.equal(leadingError(errors, 100 * MINUTE)?.text, text, title);
  t.has(leadingError([logged('', 150, { savedClass: 'in-use' })]), { class: 'in-use' }, 'a class that a dump saved');
});

t.test('every class has a cause, and only repairs', async (t) => {
  for (const text of Object.values(TEXTS).flat()) {
    const error = { ...classify(text), text };
    t.match(errorCause(error, 'the driver'), /^The driver \w.*\.$/);
    const steps = errorSteps(error, 'the driver');
    t.equal(steps.length, ['unknown', 'conflict'].includes(error.sign) ? 0 : 1, text);
    t.notMatch(JSON.stringify(steps), /undefined|kubectl[^"&]* delete /);
  }
});

t.test('the command that grants a refused request', async (t) => {
  const commandFor = (text, closed) => errorSteps(classify(text), 'it', closed)[0].command;
  t.match(
    commandFor(rbac('delete', 'configmaps')),
    /^kubectl -n shop create role .* --verb=delete --resource=configmaps /,
  );
  t.match(
    commandFor(rbac('delete', 'configmaps'), 'shop'),
    /^kubectl create clusterrole /,
    'in a Terminating namespace',
  );
  t.match(commandFor(rbac('update', 'widgets/status', 'in API group "acme.io"')), '--resource=widgets.acme.io/status');
  const tooMuch = [
    rbac('impersonate', 'users'),
    rbac('create', 'pods/exec'),
    rbac('list', 'secrets', 'at the cluster scope'),
    rbac('create', 'clusterrolebindings', 'in API group "rbac.authorization.k8s.io"'),
  ];
  for (const text of tooMuch) t.equal(commandFor(text), undefined, text);
});
