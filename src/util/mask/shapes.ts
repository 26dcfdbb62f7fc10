// Credentials that show by their shape, with no name beside them.
// To keep the cost linear, a repeat here is bounded, or stops at the text that starts its pattern, or cannot fail.

export const MASK = '***';

const PREFIXED: readonly RegExp[] = [
  // A JWT, or other JSON in base64, such as a Docker config. Then PEM in base64, as in a kubeconfig.
  /eyJ[\w-]{8}[\w.+/=-]*(?<!\.)/,
  /LS0tLS1CRUdJTi[\w+/=]*/,
  // AWS (with the secret key, if it follows) and EKS, Google, Azure, Alibaba, DigitalOcean.
  /(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}[A-Z0-9]*(?:[ :,/][A-Za-z0-9+/]{40}(?![\w+/]))?/,
  /k8s-aws-v1\.[\w-]+/,
  /(?:AIza|GOCSPX-|ya29\.)[\w-][\w.-]{15}[\w.-]*(?<!\.)/,
  /(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{30,40}/,
  /LTAI[A-Za-z0-9]{12}\w*/,
  /do[opr]_v1_\w{16}\w*/,
  // GitHub, GitLab, Slack.
  /(?:gh[pousr]_|github_pat_)\w{8}\w*/,
  /(?:glpat|gldt|glrt|glptt|glcbt)-[\w-]{16}[\w-]*/,
  /(?:xox[a-z]|xapp-\d)-[\w-]{8}[\w-]*/,
  // OpenShift, k3s, Vault, age, Docker Hub, npm, PyPI, Grafana, Hugging Face, Stripe, SendGrid, model APIs.
  /sha256~[\w-]{20}[\w-]*/,
  /K10[0-9a-f]{64}::[\w:.]+/,
  /\bhv[sbr]\.[\w-]{20}[\w-]*/,
  /AGE-SECRET-KEY-\w+/,
  /(?:dckr_pat_|pypi-AgE|glsa_)[\w-]{16}[\w-]*/,
  /\b(?:npm|hf)_[A-Za-z0-9]{30}\w*/,
  /[sr]k_(?:live|test)_\w{10}\w*/,
  /\bSG\.[\w-]{16}[\w.-]*/,
  /\bsk-(?:ant-|proj-|[A-Za-z0-9]{16})[\w-]{16}[\w-]*/,
];

/** A client's short flag for a password, on a command line or in a list of arguments. `flag` ends before the value. */
function passwordFlag(client: RegExp, flag: RegExp): RegExp {
  const lead = String.raw`\b(?:${client.source})(?=[ "'\\])[^\n;&|]{0,200}?(?<=[ "'])${flag.source}(?:\\{0,4}["'])?`;
  // In `kubectl patch sts mongo -p '{"spec"...`, the value is a patch.
  return new RegExp(String.raw`(${lead})(?![-,\]]|\{\\*"|\[\{|\\+")(?:(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"']+)`, 'g');
}

const LOGINS = /(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf)[ "',\\]{1,12}login/;

/** What each pattern captures is kept, and the rest of its match is masked. */
const SHAPES: readonly RegExp[] = [
  // A message that was cut short has no END line.
  /()-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{1,50}-----|$)/gs,
  // An encoded URL's user and password.
  /(%3A%2F%2F)[\w.%+-]{1,256}(?=%40)/gi,
  // The path of a chat webhook is its password.
  /(hooks\.slack\.com\/\w{1,12}\/|discord(?:app)?\.com\/api\/webhooks\/|\.office\.com\/webhook\w{0,2}\/)[\w/@-]+/g,
  /(api\.telegram\.org\/bot)[\w:-]+/g,
  /((?:[Bb]earer|BEARER|Basic)(?: {1,4}|%20))(?![Aa]uth[a-z]{0,12}\b|[Cc]redentials?\b|realm=|error=)[\w+/=.~%-]{8}[\w+/=.~%-]*/g,
  /(\bcurl [^\n]{0,200}?(?:-u|--user)[ =]?["']?[\w.@-]{1,64}:)[^\s"']+/g,
  passwordFlag(/mysql\w{0,8}|mariadb(?:-\w{1,8})?/, /-p(?!\\{0,4}["'][ ,])/),
  passwordFlag(LOGINS, /-p(?:\\{0,4}["'], ?|[ =])?/),
  passwordFlag(/mongo(?:sh|dump|restore|export|import|stat|top)?/, /-p(?:\\{0,4}["'], ?|[ =])/),
  // A later -p is the port of ssh.
  passwordFlag(/sshpass(?![ "',\\]{1,12}-[def])/, /-p(?:\\{0,4}["'], ?| )?/),
  passwordFlag(/sqlcmd|bcp/, /-P(?:\\{0,4}["'], ?| )?/),
  passwordFlag(/(?:redis|valkey)-(?:cli|benchmark)/, /-a(?:\\{0,4}["'], ?| )/),
  /(IDENTIFIED (?:WITH \w{1,40} )?BY \\{0,4}["'])[^"'\\]+/gi,
  /(stringData\\{0,8}"?: ?(?:\{|map\[))[^}\]]+/g,
  new RegExp(`()(?:${PREFIXED.map(({ source }) => source).join('|')})`, 'g'),
];

/** As `SHAPES`. These cost the most, so they are tried only on text with an @. */
const BEFORE_AN_AT: readonly RegExp[] = [
  // A URL's user and password. The password may hold an unescaped slash. An image's digest follows an @ too.
  /(\/\/)[\w.%+-]{0,64}:(?!\d{1,5}[/,?])[^\s"]{1,256}(?=@(?!sha\d+:))/g,
  /(:\\{0,4}\/\\{0,4}\/)[^\s/"]+(?=@(?!sha\d+:))/g,
  // A connection string with no scheme: Go's MySQL driver, `user:pass@host:5432`, and Oracle's.
  /((?<![\w./:-])[\w.-]{1,64}:)(?!\/\/|\\+\/)[^\s"]{1,256}(?=@(?!sha\d+:)(?:\w{0,8}\(|\/\w|[\w.-]{1,253}(?::\d|\/\w)))/g,
  // With a bare host, it could be a user such as `oidc:alice@example.com`.
  /((?<=[ =])(?<!(?:[Uu]ser|as|by)[ =])[\w.-]{1,64}:)(?=[^\s"@/:]{0,128}[A-Z0-9])[^\s"@/:]{1,128}(?=@(?!sha\d+:)\w)/g,
  /(jdbc:oracle:\w{1,8}:\w{1,64}\/)[^\s@]{1,256}(?=@)/g,
];

const ANY_SHAPE = new RegExp(SHAPES.map(({ source }) => source).join('|'), 'is');

export function maskShapes(text: string): string {
  const shapes = [...(text.includes('@') ? BEFORE_AN_AT : []), ...(ANY_SHAPE.test(text) ? SHAPES : [])];
  return shapes.reduce((rest, shape) => rest.replace(shape, `$1${MASK}`), text);
}
