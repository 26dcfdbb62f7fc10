// The words by which errors of each class are known, across clouds, databases and client libraries.

export type ErrorClass =
  | 'forbidden'
  | 'denied'
  | 'missing-dependency'
  | 'in-use'
  | 'unreachable'
  | 'already-gone'
  | 'permanent'
  | 'waiting'
  | 'other';

export function anyOf(...patterns: readonly RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'i');
}

/** An HTTP status, and not three digits of an ID, a port or an address. */
function status(codes: string): RegExp {
  return new RegExp(`(?:status|code|error|http|response|got|returned)\\W{0,4}(?:${codes})\\b(?![.:-]\\d)`);
}

/**
 * A sign is a group of errors with one fix. The first that matches wins, because an error wraps others: a refused
 * connection to a webhook is about the webhook, and a 403 with an expired token is about the token.
 * Every repetition is bounded, since the text is hostile.
 */
// biome-ignore format: a table reads best with its patterns side by side
export const SIGNS = {
  'namespace-closed': ['permanent', /unable to create new content in namespace|NamespaceTerminating/i],
  conversion: ['unreachable', /conversion webhook for /i],
  admission: ['denied', anyOf(/admission webhook|failed calling webhook|ValidatingAdmissionPolicy '/)],
  restricted: ['denied', anyOf(/violates PodSecurity|exceeded quota|failed quota|security context constraint/)],
  // The API server takes a request with no valid credential for anonymous, and then refuses it as RBAC does.
  anonymous: ['unreachable', /User \W{0,2}system:anonymous/],
  rbac: ['forbidden', anyOf(
    /\bcannot [a-z]{3,20} resource \W|cannot set blockOwnerDeletion|RBAC permissions not currently held/)],
  protected: ['denied', anyOf(
    /(?:delet|terminat)(?:e|ion)[ _.-]?protect|protected (?:from|against) (?:delet|terminat)|disableApiTermination/,
    /ScopeLocked|CanNotDelete lock|prevent[_ ]?(?:destroy|deletion)|\b(?:resource|server|volume|deletion) is protected/,
    /explicit deny|\bWORM\b|retention (?:policy|lock)|legal hold|object lock|\blien\b/)],
  // Only a change to the program's own code ends these.
  defect: ['permanent', anyOf(
    /no kind is registered for the type|unknown namespace for the cache|Index with name field:/,
    /no new finalizers can be added|cross-namespace owner references|resourceVersion should not be set/,
    /empty namespace may not be set|server does not allow this method/)],
  // The API server's validation, whose "Forbidden" is about a field and not about a permission.
  invalid: ['permanent',
    /" is invalid: \S{1,300}: (?:(?:Invalid|Required|Unsupported|Duplicate) value|Forbidden|Too (?:long|many))/],
  certificate: ['unreachable', anyOf(
    /x509:|tls: (?:bad|failed|expired|unknown)|certificate (?:has expired|verify failed|signed by unknown)/,
    /PKIX path|SSLHandshake/)],
  credentials: ['unreachable', anyOf(
    /\bunauthori[sz]ed\b|unauthenticated|authentication (?:fail|error|required)|AuthFailure|AADSTS\d/,
    /invalid_(?:grant|client)|WRONGPASS|NOAUTH\b|asked for the client to provide credentials|Not ?Authenticated/,
    /(?:unable|failed) to (?:authenticate|log ?in)\b|must be logged in|incorrect user ?name|missing client token/,
    /session (?:has |is )?expired|no EC2 IMDS role|\bACL not found/,
    /(?:token|credentials?|key|password|secret)s? (?:\w{1,12} ){0,5}(?:expired|invalid|revoked)/,
    /(?:expired|invalid|bad|incorrect|no valid) ?(?:\w{1,12} )?(?:token|credential|(?:api|access).?key|password)/,
    /\bno (?:secret|credential)s? (?:\w{1,12} ){0,2}provided|provided secret is empty/,
    /InvalidClientTokenId|InvalidAccessKeyId|Access Key Id .{0,40}not exist|SignatureDoesNotMatch|UnrecognizedClient|NoCredentialProviders|WebIdentity|login failed/,
    /(?:refresh|retrieve|locate|find default) (?:cached )?credentials|Access denied for user .{1,100}using password/,
    status('401'))],
  throttled: ['unreachable', anyOf(
    /throttl(?:ing(?:Exception|:)|ed)|rate.?(?:limit.?)?exceeded|(?<!with |add |requeue )rate limit(?:ed)?\b(?! queue)|RequestLimitExceeded/,
    /Too ?Many ?Requests|quota exceeded for quota metric/,
    status('429'))],
  'not-empty': ['in-use', anyOf(
    /not.?empty|non-?empty|without .?force.?(?:destroy|delete)/,
    /(?:still )?contains (?:\w{1,12} )?(?:images|objects|data|snapshots|records|volumes)/)],
  'in-use': ['in-use', anyOf(
    /(?<![a-z])in.?use\b|InUse(?!r)|Dependency ?Violation|DeleteConflict|AssociatedItem|resource busy|\bis busy\b/,
    /(?:being|still|currently) (?:used|accessed)|\bused by\b/,
    /(?:has|have|having) (?:\w{1,12} ){0,2}(?:depend[ea]n|child|snapshots|clones|watchers|active |attach|member)/,
    /foreign key constraint|have an IP allocation|\bhas \d{1,9} snapshot/,
    /replication (?:master|source)|has (?:\w{1,12} )?replicas?\b/,
    /depends? on it|(?:blocked by|until all|its) depend[ea]n/,
    /due to existing \w|(?:still|currently|is) (?:attached|mounted|referenced|associated|bound)|referenced by|referenc(?:es|ing) (?:it|this)\b/,
    /still (?:exist|present|has|have)|(?<!already |not |n't )\bexists? for\b/,
    /(?:deleted?|removed?|cancell?ed|detach(?:ed)?|stopped) (?:\S{1,60} ){0,4}first\b|please delete \S/,
    /\b\d{1,9} \w{1,40} (?:connected|attached)|remaining \w{1,20}s: |not (?:yet )?cleaned up/,
    /\ball (?:\S{1,60} ){1,6}must be (?:deleted|removed)|(?:must|needs? to) be (?:deleted|removed) (?:before|prior to)/,
    /before (?:deleting|detaching|you can delete|it can be deleted)|nested resources|usages? (?:still )?exist/,
    /(?:is|are) (?:linked|assigned|published|mapped) (?:to|on)\b|\breferenc(?:e|es|ing) (?:it|this)\b|is active for|still running an? /,
    /(?:has|have|contains|there (?:is|are)|managing) (?:[1-9]\d{0,8}|some|existing|allocated|running) (?!(?:current|fail|error|invalid|valid|char|byte|attempt|retr))[a-z]/,
    /(?:has|contains) \w{1,30}s(?: \w{1,12})?, (?:so it )?can ?(?:not|'t) be (?:deleted|removed)/)],
  // Some clouds answer 403 for a resource that is in the wrong state.
  'wrong-state': ['other', /\b(?:Incorrect|Invalid)[A-Z][A-Za-z]{1,20}(?:State|Status)\b|NotDisabled\b/],
  'read-only': ['unreachable', anyOf(
    /read.?only (?:option|mode|transaction|replica)|index read-only|\bis sealed\b|NotWritablePrimary|\bnot (?:the )?(?:primary|master|leader)\b(?! elect)/)],
  'reference-grant': ['missing-dependency', /Reference ?Grants? (?:\S{1,60} ){0,3}(?:not|allow|permit)|RefNotPermitted/i],
  'api-disabled': ['forbidden', /accessNotConfigured|SERVICE_DISABLED|BILLING_DISABLED|subscription is disabled/i],
  permission: ['forbidden', anyOf(
    /Access ?Denied|not authori[sz]ed|Unauthori[sz]edOperation|Authorization ?(?:Failed|Error|Exception)/,
    /permission.?denied|forbidden|insufficient.?(?:permission|privilege|scope|access)/,
    /(?:not have|lacks?|missing|no) (?:\S{1,80} ){0,2}(?:permission|authorization)|permission \S{1,100} denied/,
    /required \S{1,100} permission|must be (?:owner|superuser)|not allow access|authorization to perform/,
    /NoPermission|not enough privileges|not accessible by/,
    status('403'))],
  'kind-missing': ['missing-dependency', anyOf(
    /no matches for (?:kind|\S{1,200} Resource=)|ensure CRDs are installed|should be installed before calling Start/,
    /resource mapping not found/,
    /failed to list \S{1,100} the server could not find the requested resource/)],
  'no-pod': ['unreachable', anyOf(
    /\bno (?:(?:ready|running|healthy|available|primary|leader) ){0,2}pods?\b(?! (?:name|template|spec))/,
    /unable to upgrade connection|\bpod \S{1,300} (?:is )?not (?:running|exist)|does not have a host assigned/)],
  network: ['unreachable', anyOf(
    /dial (?:tcp|udp|unix)|connection (?:refused|reset|timed out)|no such host|no route to host|i\/o timeout/,
    /handshake timeout|unreachable|could not (?:connect|resolve)|Unknown ?Host|ECONN(?:REFUSED|RESET)/,
    /Name or service not known|Client\.Timeout|Service ?Unavailable|Bad Gateway|Gateway Time-?out/,
    /code = Unavailable|no endpoints available|run out of available brokers|server selection (?:error|timeout)/,
    /\b(?:Get|Post|Put|Delete) \W{0,2}https?:\S{1,300} (?:context deadline|EOF)/,
    /\bE(?:NOTFOUND|NETUNREACH|HOSTUNREACH|TIMEDOUT|AI_AGAIN)\b|socket hang up|server misbehaving/,
    /(?:cannot|(?:unable|failed) to) (?:connect to|establish a (?:new )?connection)(?!.{0,300}not (?:found|exist))/,
    /Connect(?:Exception| timed out)|SocketTimeout|Communications link failure|waiting for a node assignment/,
    /invalid character \W{1,2}<\W{1,2} looking for|currently unable to handle the request|no reachable servers|no servers available/,
    /giving up after \d{1,9} attempt|Max retries exceeded with url|bad connection|broken pipe|proxyconnect|not reachable/,
    /no healthy upstream|upstream connect error|connection to (?:\S{1,60} ){1,4}is down|error connecting to/,
    /server gave HTTP response to HTTPS|etcdserver: no leader|master_not_discovered|system is (?:shutting down|starting up)/,
    status('50[234]'))],
  'program-missing': ['missing-dependency', anyOf(/executable file not found|command not found|No module named/)],
  eviction: ['waiting', anyOf(
    /cannot evict pod|violate the pod.s disruption budget|drain not completed|(?:failed|unable) to (?:drain|evict)/,
    /waiting to be evicted|error when evicting/)],
  'input-missing': ['missing-dependency', anyOf(
    /\b(?:clone|checkout|git)\b.{0,200}(?:reference|revision|branch|repository) (?:\S{1,200} )?not found|couldn't find remote ref/,
    /\b(?:chart|module|artifact) (?:\S{1,200} ){0,3}not found/)],
  'object-missing': ['missing-dependency', anyOf(
    /\b(?:secret|configmap|providerconfig|serviceaccount|kubeconfig)s? (?:\S{1,300} ){0,2}not (?:found|exist)/,
    /\b(?:secret|configmap|providerconfig|serviceaccount|kubeconfig)s? (?:\S{1,300} ){0,2}missing/,
    /referenc(?:ed|ing) (?:\S{1,300} ){1,4}(?:not found|does not exist)|DependencyNotFound/,
    /(?:get|getting|read|fetch|find|load|retrieve) (?:\w{1,12} ){0,2}(?:secret|configmap)\b/,
    /not found in (?:the )?(?:secret|configmap)|credentials? not found/)],
  panic: ['permanent', anyOf(
    /\bpanic(?::|ked)|Observed a panic|nil pointer|NullPointerException|index out of range|interface conversion:/,
    /\b(?:Key|Type|Attribute|Index)Error: /,
    /NoneType\W object|object\W? has no attribute|UnboundLocalError|Cannot read propert\w{1,3} .{0,80}of (?:undefined|null)/)],
  'already-gone': ['already-gone', anyOf(
    /not.?found|NoSuch(?!Method|Element|Field)[a-z]|\bNo[a-z]{1,20}Found\b|non-?existent|(?:not|n't) exists?\b|no longer exists/,
    /n't (?:be )?found|already (?:been )?(?:deleted|removed|gone|terminated)|could not be found/,
    /(?:could not|couldn't|cannot|can't|unable to) find|no such (?!file|host|device|process)|UnknownTopic/,
    /\b410 Gone|\bno matching (?:\w{1,20} ){1,4}found|found (?:0|no) matching|no rows in result|does not host this topic|\bENOENT: unrec/,
    /\b(?:unknown|unrecognized) (?:database|user|role|table|queue|topic|pool|bucket|zone|volume|snapshot)\b(?! (?:type|state|status|mode))/,
    /Operation DROP USER failed|(?:already|because it (?:is|was)|Exception: .{0,200} is) (?:pending|marked for|scheduled for) deletion/,
    status('404'))],
  paused: ['waiting', anyOf(/\b(?:is|are|as|reconcil\w{0,10}) (?:paused|suspended)|ReconcilePaused|pause annotation/)],
  approval: ['waiting', anyOf(
    /(?:requires?|needs?|waiting for|awaiting|pending) (?:\w{1,12} ){0,2}(?:confirmation|approval)/,
    /not (?:yet )?approved/)],
  instructed: ['waiting', anyOf(
    /\b(?:remove|add|set|clear) (?:the \S{1,300} (?:annotation|label)\b|(?:the )?annotation \S|spec\.\S{1,200} to )/)],
  locked: ['waiting', anyOf(
    /state lock|\bis (?:currently )?locked|failed (?:to )?lock\b|(?:acquir|obtain)\w{1,3} (?:the |a )?lock|operation .{0,200} already exists|another operation (?:\S{1,60} )?is in progress/)],
  quorum: ['waiting', anyOf(
    /(?:break|lose|loss of|lost|no|without|below) (?:the )?quorum|not enough (?:\w{1,12} )?(?:replicas|members|nodes|brokers)/,
    /last (?:\w{1,12} )?(?:member|replica|owner|admin)\b/)],
  'cache-sync': ['missing-dependency', /wait(?:ing)? for (?:\S{1,60} )?caches? to (?:be )?sync/],
  standby: ['waiting', /attempting to acquire leader lease/],
  full: ['other', /no space left on device|disk (?:is )?full|\bENOSPC\b|out of (?:disk )?space/i],
  disabled: ['permanent', anyOf(
    /delet\w{1,4} (?:\w{1,12} ){0,3}(?:is |are )(?:disabled|not (?:allowed|enabled|permitted))|DeletionDisabled/)],
  'bad-state': ['other', anyOf(
    /(?:invalid|incorrect|wrong|unexpected|error|failed) ?\w{0,20}(?:state|status)\b(?! ?code)/,
    /\bis not (?:in )?(?:an? )?(?:active|available)\b|(?:state|status)\W{1,3}(?:ERROR|FAILED|PENDING_\w{1,10})\b/,
    /operation (?:\S{1,60} ){0,6}in progress/)],
  // A 409 for any other reason has matched by now, or says that the object has been modified.
  'delete-conflict': ['in-use', anyOf(
    new RegExp(`^(?!.{0,2000}been modified).{0,500}?\\bdelet.{0,500}?${status('409').source}`))],
  hook: ['waiting', anyOf(
    /\b(?:hooks?|jobs?)\b.{0,120}(?:(?:to|not) (?:complete|finish|succeed)|fail|BackoffLimit|timed out)/,
    /waiting (?:for|on) .{0,60}\b(?:hook|job)|(?:pre|post)-?delete\b|blocked by .{0,60}\bhook/)],
  exists: ['permanent', /already ?exists/i],
  rejected: ['permanent', anyOf(
    /terminal error|not supported|unsupported|unimplemented|not implemented/,
    /(?:cannot|can't|can not|may not) be (?:deleted|removed)|(?:can't|not allowed to) (?:delete|remove)/,
    /Invalid ?(?:Parameter|Argument|Request|Input)|Validation(?:Error|Exception)|Bad ?Request|Method Not Allowed/,
    /is invalid|is immutable|cannot unmarshal|(?:failed|unable) to parse|malformed|name too long|may not be empty/,
    /syntax error|error in your SQL syntax|\bjson: |invalid character|error unmarshal/,
    /invalid (?:UUID|syntax|semantic version|ID\b|format)|MissingParameter|\b(?:id|name|arn) (?:is|cannot be|must not be) empty/,
    /request is too large|unknown (?:\w{1,20} )?type\b|\btemplate: \S{1,200} |multiple (?:\w{1,20} ){1,3}found/,
    status('40[05]|422'))],
  'server-error': ['other', anyOf(/internal server error|InternalServerError/, status('500'))],
  conflict: ['other', /the object has been modified/i],
  ignored: ['other', anyOf(/\b(?:ignor(?:e|ed|ing)|skip(?:ped|ping)?)\b|not (?:managed|handled|responsible|watched)|(?:not take|tak(?:e|ing) no) (?:any )?action/)],
  waiting: ['waiting', anyOf(
    /\bwait(?:ing|s)? (?:for|on|until)\b(?! the condition)|not (?:yet )?ready|(?:objects?|resources?) remaining/,
    /\bpostpon|(?:deletion|delete|backup|restore|upgrade) (?:is )?(?:still )?in progress|not yet \w{1,20}ed\b/)],
  unset: ['other', anyOf(
    /\b(?:no|missing) (?:\S{1,60} ){1,4}(?:specified|configured|set|provided|defined)\b/,
    /\b(?:not|must be) (?:specified|configured|set|provided)\b(?! (?:up|to)\b)(?<!(?:could|can|did) not set)/,
    /missing required (?:field|parameter|setting|option)|\bis required\b|(?:should|must) ?n[o']t be (?:nil|null)/)],
  unknown: ['other', /(?:)/],
} as const satisfies Record<string, readonly [ErrorClass, RegExp]>;

export type Sign = keyof typeof SIGNS;
