import fc from 'fast-check';
import t from 'tap';
import { mask, maskInJson } from '#src/util/mask/mask.js';
import { FORMS, leaksIn, secretOf } from '#test/support/credentials.js';

const ORDINARY = [
  'secret "db" not found',
  'secrets "db-password" is forbidden: User "system:serviceaccount:token:default" cannot get resource "secrets"',
  'User "oidc:alice@example.com" cannot list resource "pods"',
  'token has expired',
  'invalid bearer token, service account token has been invalidated',
  'Basic authentication is not supported',
  'key: node-role.kubernetes.io/control-plane',
  '{"key":"node.kubernetes.io/unreachable","effect":"NoExecute"}',
  'untolerated taint {key: dedicated}, topologyKey: zone',
  "couldn't find key password in Secret shop/db",
  'references non-existent secret key: password',
  'MountVolume.SetUp failed for volume "db-token" : secret "db-token" not found',
  'failed to fetch token: serviceaccounts "app" not found',
  'failed to get token: context deadline exceeded',
  'failed to refresh the token: retries exhausted',
  'failed to fetch oauth token: 401 Unauthorized',
  'cannot fetch token: Post "https://login.example.com/token": dial tcp 10.0.0.1:443: i/o timeout',
  'get credentials: failed to refresh cached credentials',
  'error getting secret: Secret "db" not found',
  'missing secret: db-credentials not found',
  'reconcile secret=shop/db key=shop/db',
  'ExpiredToken: The security token included in the request is expired',
  'failed to retrieve credentials: AccessDenied: Not authorized to perform sts:AssumeRole',
  'password authentication failed for user "app"',
  "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
  'arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbC123',
  'dial tcp vault-token:8200: connection refused',
  'pod/refresh-token: Terminating',
  'automountServiceAccountToken: false, secretName: db, MissingSecret=True',
  'open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory',
  `registry.example.com:5000/app:1.2@sha256:${'0123456789abcdef'.repeat(4)}`,
  `docker-pullable://nginx@sha256:${'0123456789abcdef'.repeat(4)}`,
  `containerd://${'0123456789abcdef'.repeat(4)}`,
  'pvc-0b1f6c1e-6a3c-4c55-9d0e-3f2a5b7c8d90 on vol-0123456789abcdef0',
  'https://api.example.com:443/users/alice@example.com?timeout=10s',
  'kubectl delete secret db-token --context token --client-key my.key --user oidc:alice --as a@example.com',
  '--tls-secret needs --service',
  'To use it, pass: --policy policy.yaml',
  'could not get credentials: ENOENT: no such file or directory',
  'deleted by oidc:Alice2@example.com',
  'AWS_TOKEN_FILE=token Secret:{Name:db} ?token=&page=2',
  'spec.tolerations[0].key: Invalid value: "a b": name part must consist of alphanumeric characters',
  'spec.password: Required value',
  'no token provided: anonymous access is off',
  'required: ["password","user"]',
  `kubectl patch sts mongo -p '{"spec":{}}'`,
  'x509: certificate signed by unknown authority',
  'Could not read Secret db (forbidden).',
];

t.test('each form of credential is masked, and the words around it stay', async (t) => {
  for (const [name, form] of Object.entries(FORMS)) {
    const masked = mask(`sync failed: ${form(secretOf(1))}`);
    t.same(leaksIn(masked), [], name);
    t.match(masked, /^sync failed: .*\*\*\*/s, name);
    t.equal(mask(masked), masked, `${name}, masked twice`);
  }
});

t.test('only the value goes', async (t) => {
  for (const [text, masked] of [
    ['token: x', 'token: ***'],
    ['api_key: swordfish, retrying', 'api_key: ***, retrying'],
    ['failed to verify token: correcthorse was refused', 'failed to verify token: *** was refused'],
    ['client_secret: Swordfish: refused', 'client_secret: ***: refused'],
    ['login (password=a) failed', 'login (password=***) failed'],
    ['{"token":"a b","user":"c"}', '{"token":"***","user":"c"}'],
    ['https://h/p?token=a&page=2', 'https://h/p?token=***&page=2'],
    ['app:pw@tcp(db:3306)/shop: refused', 'app:***@tcp(db:3306)/shop: refused'],
    ['postgres://app:pw@db/shop', 'postgres://***@db/shop'],
    ['Authorization: Bearer abc was refused', 'Authorization: Bearer *** was refused'],
  ])
    t.equal(mask(text), masked);
});

t.test('ordinary errors stay as they are', async (t) => {
  for (const text of ORDINARY) t.equal(mask(text), text);
});

t.test('a credential is masked among any ordinary errors and other credentials', async (t) => {
  const planted = fc.constantFrom(...Object.values(FORMS).map((form) => form(secretOf(2))));
  const ordinary = fc.constantFrom(...ORDINARY);
  const parts = fc.tuple(ordinary, planted, ordinary);
  const property = fc.property(parts, fc.constantFrom(' ', '\n', ', ', '; '), (texts, gap) => {
    if (leaksIn(mask(texts.join(gap))).length > 0) throw new Error(mask(texts.join(gap)));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 21, numRuns: 3000 }));
});

t.test('in JSON, names stay exact and all other text is masked', async (t) => {
  const name = 'xoxb-like-a-name';
  const value = { name, finalizers: [name], errors: ['token=a'], nested: [{ text: 'token=b' }] };
  t.same(JSON.parse(JSON.stringify(value, maskInJson)), {
    name,
    finalizers: [name],
    errors: ['token=***'],
    nested: [{ text: 'token=***' }],
  });
});
