// Tells `token: hunter2` from `failed to get token: context deadline exceeded`. In doubt, it is a credential.

/** A name that suggests a credential, and the text around it. Each part is short, so a decision has a fixed cost. */
export interface NamedValue {
  readonly before: string;
  /** In lower case. */
  readonly name: string;
  readonly separator: string;
  readonly isQuoted: boolean;
  /** The start of the value, and what follows it. */
  readonly after: string;
}

/** Words with which the next error in a chain begins. */
const ERROR_WORDS = new Set(
  `a access an api auth authentication authorization bad can can't cannot client code connection context could couldn't
  delete denied dial does eof empty error exec exit expired failed failure for forbidden get has http illegal incorrect
  internal invalid is key malformed missing must no not oauth2 object open operation parse patch permission post put
  read request required resource rpc secret secrets server serviceaccounts signature status the this timed timeout
  token too unable unauthorized unexpected unknown unsupported user value verification was wrong x509 you`.split(/\s+/),
);
const NO_VALUE = /^(?:true|false|null|nil|<nil>|none|<none>|undefined|(?:yes|no)(?=\)))(?![\w@!#$%^*+=/-])/i;
/** The name ends a clause such as `failed to refresh the token`. `with token` would introduce its value. */
const FAILED_TO = /\b(?:(?:failed|unable) to|cannot|could ?n[o']t|error \w+ing) (?:(?!with |using )[a-z-]+ ){0,5}$/i;
/** `node-role.kubernetes.io/master` or `shop/db`. */
const QUALIFIED_NAME = /^[a-z][a-z0-9.-]*\/[a-z0-9.-]+$/;
const FILE_NAME = /^[a-z][a-z-]*(?:\.[a-z]+)+$/;
const FILE_PATH = /^[.~]{0,2}(?:\/[a-z0-9._-]+){2,}$/;

function looksRandom(word: string): boolean {
  const isMixed = /[A-Z]/.test(word) && /\d/.test(word) && word.length >= 8;
  return isMixed || (/^[a-z0-9]{16,}$/.test(word) && /\d/.test(word));
}

function isNextError({ before, name, after }: NamedValue, word: string): boolean {
  if (ERROR_WORDS.has(word.toLowerCase()) || /^https?:\/\//.test(word)) return true;
  // A flag in our own advice, or the code of a system error.
  if (/^(?:--[a-z-]+ |E[A-Z]{3,12}: )/.test(after)) return true;
  if (/pass|pwd/.test(name)) return false;
  if (/^[45]\d\d$/.test(word)) return true;
  if (!/^[A-Za-z][a-z_]*(?:[A-Z][a-z]+)*$/.test(word)) return false;
  const rest = after.slice(word.length);
  const isErrorCode = /^(?:invalid|expired|missing|nosuch)[a-z]+$/.test(name);
  if (!isErrorCode && name !== 'credentials' && !FAILED_TO.test(before)) return false;
  return rest.startsWith(': ') || (rest.startsWith(' ') && /^[A-Za-z][a-z]{1,9}$/.test(word));
}

/** `--password x` and `password "x"` give a value. `token has expired` and `secret "db"` do not. */
function followsAsValue({ before, name, isQuoted }: NamedValue, word: string): boolean {
  // Other flags, such as `--tls-secret` and `--client-key`, usually name a Secret or a file.
  if (/^--.*(?:pass\w*|token|(?:api|access|secret)-key|client-secret)$/.test(name)) return !word.startsWith('-');
  if (name === '--secret') return looksRandom(word);
  if (/(?:password|passphrase|token|api.?key)$/.test(name) && isQuoted)
    return /^(?:pass|token$|api)/.test(name) && !/(?:unexpected|near) $/i.test(before) && word !== '';
  if (/^pass(?:word|phrase)$/.test(name)) return /\d/.test(word) && /[a-z]/i.test(word) && word.length > 5;
  return (
    /(?:^token|^secret|_token|api.?key)$/.test(name) && !isQuoted && /^[\w+/=.~-]+$/.test(word) && looksRandom(word)
  );
}

function followsColonAsValue(found: NamedValue, word: string): boolean {
  const { before, name, separator, isQuoted } = found;
  // A taint has a `key`. After a slash, the name is that of an object or an image.
  if (name === 'auth' && /^[a-z]+$/i.test(word)) return false;
  if (name === 'key' && !(isQuoted && /^\\*["']/.test(separator))) return looksRandom(word);
  if (isQuoted) return true;
  if (before.endsWith('/')) return looksRandom(word);
  // `volume "db-token" : secret ...` quotes a name. In JSON, only a number has no quotes.
  if (/^\\*["']/.test(separator)) return /^\d{4,}/.test(word) || looksRandom(word);
  if (separator !== ':') return !isNextError(found, word);
  // An ARN, a ServiceAccount's user name, or a host and its port.
  return !/\w:$/.test(before) && (/pass|pwd/.test(name) || !/^\d{1,5}(?:\/|$)/.test(word));
}

function followsSeparatorAsValue(found: NamedValue, word: string): boolean {
  const { name, separator } = found;
  if (/^\]?: \w+ value: $/.test(separator))
    return /(?:^|\.)key$/.test(name) ? looksRandom(word) : !/^(?:string|object)$/.test(word);
  if (/^ \w+: $/.test(separator)) return !/\bno (?:\w+ )?$/i.test(found.before) && !isNextError(found, word);
  if (/^\\*["'](?:,\s*| )$|- $/.test(separator)) return name.startsWith('--') && followsAsValue(found, word);
  if (/^ +(?:is |was )?$/.test(separator)) return followsAsValue(found, word);
  return /^\\*["']? *:(?!=)/.test(separator) ? followsColonAsValue(found, word) : true;
}

export function isCredential(found: NamedValue): boolean {
  const { name, after, isQuoted } = found;
  const word = (/^[^\s"\\]*/.exec(after)?.[0] ?? '').replace(/['.,:;)\]}]{1,8}$/, '');
  if (!isQuoted && (NO_VALUE.test(after) || after.startsWith('map['))) return false;
  if (/(?:secret|key)$/.test(name) && /^[a-z0-9./-]+\\*"? (?:not found|does not exist)/.test(after)) return false;
  if (/^(?:secret|key)$/.test(name) && QUALIFIED_NAME.test(word)) return false;
  if ((name === 'key' && FILE_NAME.test(word)) || (FILE_PATH.test(word) && !/pass/.test(name))) return false;
  return followsSeparatorAsValue(found, word);
}
