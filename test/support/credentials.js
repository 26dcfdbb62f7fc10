// Made-up credentials in the forms in which programs print them. They are assembled here, so no scanner takes this
// file for a leak.

/** Each form takes a secret of 24 letters and digits, and gives text in which that secret must not survive. */
export const FORMS = {
  'name and colon': (s) => `token: ${s}`,
  'snake case': (s) => `api_key: ${s}`,
  'lower case': (s) => `password: ${s.toLowerCase()}`,
  'quoted, with spaces': (s) => `password="correct horse ${s} staple"`,
  'single quotes': (s) => `client_secret: 'two ${s} words'`,
  'escaped quote inside': (s) => `{"password":"a\\"b ${s}"}`,
  'quote that was cut short': (s) => `secret="one ${s}`,
  'punctuation inside': (s) => `password=p@s&s,w;${s}`,
  'spaces around equals': (s) => `aws_secret_access_key = ${s}`,
  'environment variable': (s) => `PGPASSWORD=${s} psql`,
  'environment of a pod': (s) => `{"name":"DB_PASSWORD","value":"${s}"}`,
  'environment in YAML': (s) => `- name: API_TOKEN\n  value: ${s}`,
  JSON: (s) => `{"user": "a", "accessToken": "${s}"}`,
  'escaped JSON': (s) => JSON.stringify(JSON.stringify({ apiKey: `x ${s}` })),
  'JSON escaped twice': (s) => JSON.stringify(JSON.stringify(JSON.stringify({ password: `x" ${s}` }))),
  'escaped YAML': (s) => JSON.stringify(`user: a\ntoken: ${s}\n`),
  'YAML block': (s) => `password: |\n  ${s}\n`,
  'Go map': (s) => `map[password:${s} user:a]`,
  'Go header': (s) => `map[X-Api-Key:[${s}]]`,
  'Python and Ruby': (s) => `{'passwd' => '${s}'}`,
  XML: (s) => `<Password>a ${s}</Password>`,
  flag: (s) => `exec: login --password ${s} failed`,
  'in a sentence': (s) => `login with token ${s} failed`,
  'after an error': (s) => `failed to log in with token: ${s} was refused`,
  SQL: (s) => `CREATE USER a IDENTIFIED BY '${s}'; ALTER ROLE a PASSWORD 'x ${s}'`,
  'coloured log': (s) => `\x1b[36mtoken=\x1b[0m${s} \x1b[36mpassword\x1b[0m=${s}`,
  'Docker config': (s) => `{"auths":{"r.example.com":{"auth":"${s}=="}}}`,
  stringData: (s) => `{"stringData":{"anything":"${s}"}}`,
  URL: (s) => `postgres://app:${s}@db:5432/shop`,
  'URL with only a user': (s) => `https://${s}@git.example.com/a.git`,
  'URL with @ and / in its password': (s) => `amqp://app:a@b/${s}@mq/vhost`,
  'escaped URL': (s) => `redis:\\/\\/:${s}@cache`,
  'encoded URL': (s) => encodeURIComponent(`https://a:${s}@h/?token=${s}`),
  query: (s) => `Get "https://a.example.com/b?sv=1&sig=${s}&key=${s}&X-Amz-Signature=${s}": EOF`,
  'query in JSON from Go': (s) => `https://a.example.com/?a=1\\u0026access_token=${s}\\u0026b=2`,
  'MySQL DSN': (s) => `dial app:${s}@tcp(db:3306)/shop`,
  'DSN with a host': (s) => `dsn=app:${s}@db.shop:5432`,
  'DSN with a bare host': (s) => `dial app:${s}@db.example.com`,
  'variable with a suffix': (s) => `DB_PASSWORD_PROD=${s}`,
  'doubled quote': (s) => `password: 'it''s ${s}'`,
  'braces in a password': (s) => `password: {a}${s}`,
  'SMB share': (s) => `//app:${s}@files/share`,
  'ADO.NET': (s) => `Server=db;User Id=a;Password=my ${s};Encrypt=true`,
  ODBC: (s) => `UID=a;PWD={x;y ${s}};`,
  'Azure storage': (s) => `AccountName=a;AccountKey=${s}+/==;EndpointSuffix=core.windows.net`,
  Oracle: (s) => `jdbc:oracle:thin:app/${s}@db:1521/shop`,
  curl: (s) => `curl -s -u app:${s} https://a.example.com`,
  'validation error': (s) => `spec.password: Invalid value: "${s}": too short`,
  'list of arguments': (s) => `args: ["--password","${s}"]`,
  'list of arguments in YAML': (s) => `args:\n  - --token\n  - ${s}\n`,
  'key provided': (s) => `Incorrect API key provided: ${s}`,
  'docker login': (s) => `docker login -u a -p ${s}`,
  sqlcmd: (s) => `sqlcmd -S db -U sa -P 'a ${s}'`,
  'redis-cli': (s) => `redis-cli -a ${s} ping`,
  'redis-cli in a list': (s) => `["redis-cli", "-a", "${s}"]`,
  sshpass: (s) => `sshpass -p ${s} ssh db`,
  mongosh: (s) => `mongosh --host db -u a -p ${s}`,
  'mysql with no user': (s) => `mysql -p${s}`,
  mysql: (s) => `mysqladmin -uroot -p${s} shutdown`,
  Bearer: (s) => `sent Bearer ${s}`,
  Authorization: (s) => `Authorization: Basic ${s}==`,
  'Authorization with another scheme': (s) => `authorization: token ${s}`,
  'Authorization with no scheme': (s) => `"Authorization":["${s}"]`,
  Digest: (s) => `Authorization: Digest username="a", response="${s}"`,
  Cookie: (s) => `Cookie: theme=dark; sid=${s}`,
  JWT: (s) => `rejected ${'ey'}JhbGciOiJSUzI1NiJ9.${'ey'}JzdWIiOiJhIn0.${s}`,
  PEM: (s) => `-----BEGIN RSA ${'PRIVATE'} KEY-----\nMIIE\n${s}\n-----END RSA ${'PRIVATE'} KEY-----`,
  'escaped PEM': (s) => `-----BEGIN ${'PRIVATE'} KEY-----\\nMIIE\\n${s}\\n-----END ${'PRIVATE'} KEY-----\\n`,
  'PEM that was cut short': (s) => `-----BEGIN OPENSSH ${'PRIVATE'} KEY-----\n${s}`,
  'PEM in base64': (s) => `LS0tLS1CRUdJTiBS${s}`,
  AWS: (s) => `${'AK'}IA${s.toUpperCase()}`,
  Google: (s) => `${'AI'}za${s}0123456789a`,
  'Google OAuth': (s) => `${'ya'}29.${s}`,
  Azure: (s) => `abc8${'Q~'}${s}0123456789`,
  GitHub: (s) => `${'gh'}p_${s}0123456789ab`,
  'GitHub, fine-grained': (s) => `${'github'}_pat_11A_${s}`,
  GitLab: (s) => `${'gl'}pat-${s}`,
  Slack: (s) => `${'xo'}xb-1234-5678-${s}`,
  'Slack webhook': (s) => `https://hooks.slack.com/${'services'}/T0/B0/${s}`,
  Vault: (s) => `${'hv'}s.${s}`,
  OpenShift: (s) => `sha256~${s}`,
};

/** Every planted secret starts with this, so that one search finds any of them, even in part. */
const MARK = 'Zq7Plant';

/** A seeded source of credentials. It goes through the forms in turn, from a place that the seed picks. */
export function planter(seed) {
  const forms = Object.values(FORMS);
  let count = seed;
  return () => forms[count++ % forms.length](secretOf(count));
}

export function secretOf(number) {
  return `${MARK}${String(number).padStart(8, '0')}${MARK}`;
}

/** The places in `text` that show a planted secret. */
export function leaksIn(text) {
  return text.match(new RegExp(`.{0,80}${MARK}.{0,30}`, 'gi')) ?? [];
}

/** Text that makes a careless pattern start again at every position. Each is repeated to the length wanted. */
export const HOSTILE = [
  ...[
    'a',
    ' ',
    '\\',
    '"',
    ':',
    '/',
    '@',
    '-',
    '.',
    '\n',
    '\x1b[',
    '\x1b]',
    'a:',
    'a:b ',
    '=a:',
    '://',
    '://a:',
    '//a:',
  ],
  ...['token', 'token:', 'token: ', 'token ', 'token="', 'token=\\', 'key: a ', 'token>a', 'token=,', 'password "'],
  ...[
    'eyJ',
    'AKIA',
    'ghp_',
    'Bearer ',
    'curl ',
    'mysql ',
    'redis-cli ',
    'docker login ',
    '%3A%2F%2F',
    `-----BEGIN ${'PRIVATE'} KEY-----END `,
  ],
];
