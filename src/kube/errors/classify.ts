// Sorts the text of an error into the class that picks its fix, and takes out what the text names.
import { admissionNamedIn } from '../admission/admission-errors.ts';
import { anyOf, type ErrorClass, SIGNS, type Sign } from './signs.ts';

export type { ErrorClass };

/** A request that RBAC refused. */
export interface RefusedRequest {
  readonly user: string;
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly namespace?: string | undefined;
}

export interface NamedObject {
  /** As the error spells it: a kind or a resource, in any letter case. */
  readonly kind: string;
  readonly namespace?: string | undefined;
  readonly name: string;
}

export interface Classified {
  readonly class: ErrorClass;
  readonly sign: Sign;
  readonly rule?: RefusedRequest | undefined;
  /** A cloud provider's action, such as `ec2:DeleteVolume`. */
  readonly permission?: string | undefined;
  readonly admission?: ReturnType<typeof admissionNamedIn>;
  /** The Kubernetes object that was not found. For a kind that is not served, its CRD, named by the kind. */
  readonly object?: NamedObject | undefined;
  readonly endpoint?: string | undefined;
}

const MAX_TEXT = 2000;
const REFUSED_REQUEST =
  /User "([^"]+)" cannot (\w+) resource "([\w./-]+)"(?: in API group "([\w.-]*)")?(?: in the namespace "([\w-]+)")?/;
const NOT_FOUND =
  /\b([A-Za-z]{1,63})(\.[\w.-]{1,253})? "(?:([a-z0-9-]+)\/)?([a-z0-9][\w.:-]*)" (?:(?:is |was )?not found|does not exist)/g;
/** The API server adds the group to any other kind. A bare `volume "a" not found` comes from another system. */
const CORE_KIND =
  /^(secret|configmap|service(account)?|namespace|node|pod|persistentvolume(claim)?|endpoint)s?$|^[A-Z][a-z]+[A-Z]/;
/** Without quotes or a namespace, the next word may be no name at all. */
const SETTING = /\b(secret|configmap)s?:? (?="|[\w-]{1,63}\/)"?(?:([a-z0-9-]{1,63})\/)?([a-z0-9][a-z0-9.-]{0,252})/i;
const IN_NAMESPACE = /\b(?:in|from) (?:the )?namespace "?([a-z0-9-]{1,63})/;
const PERMISSION =
  /(?:perform:? |action "|[pP]ermission "|Required "|not have |allows the )([\w-]{2,40}[:.][\w./*-]{2,120}\w)/;
const ENDPOINT = [
  /\b(https?:\/\/)(?:[^\s/@"]{1,200}@)?([\w.:[\]-]{1,260})/,
  /\b(?:lookup|dial (?:tcp|udp)|UnknownHostException:|connect to(?: host)?|(?:connect|getaddrinfo) E[A-Z_]{1,20}) ()([\w[\]-]{1,63}[.:][\w.:[\]-]{0,260}\w)/,
];
const FAILURE = anyOf(
  /\b(fail|err(or)?s?\b|unable|cannot|can't|could ?n[o']t|refus|den(y|ied)|invalid|timed? ?out|exceeded|block|stuck)/,
  /[a-z](Exception|Error|Failed)/,
);
const NO_FAILURE = /\b(0|no|without) (fail|error)\w*|\berr(or)?\W{1,3}(nil|null|none)\b/gi;
const SUCCESS = /\b(success|succeeded|completed?\b|finished|is (ready|healthy|up to date)|synced\b|reconciled\b)/i;

/** Errors are quoted inside one another, so their quotes come escaped, and in either style. */
function plain(text: string): string {
  return text
    .slice(0, MAX_TEXT)
    .replace(/\\{1,7}(?=["'])/g, '')
    .replace(/(?<![a-z])'|'(?![a-z])|`/gi, '"');
}

/** Every Kubernetes object that the text says does not exist. */
function objectsNotFoundIn(whole: string): NamedObject[] {
  const paths = [...whole.matchAll(/(?<![\w/.-])([a-z0-9-]{1,63})\/([a-z0-9][a-z0-9.-]{0,252})/g)];
  return [...whole.matchAll(NOT_FOUND)].flatMap(([, kind = '', group, given, name = '']) => {
    // The API server's own error has no namespace, but the text around it often does.
    const namespace =
      given ??
      paths.find(([, first = '', second]) => second === name && !CORE_KIND.test(first))?.[1] ??
      IN_NAMESPACE.exec(whole)?.[1];
    return group || CORE_KIND.test(kind) || CORE_KIND.test(kind.toLowerCase()) ? { kind, namespace, name } : [];
  });
}

function settingIn(text: string): NamedObject | undefined {
  const [, kind, namespace, name] = SETTING.exec(text) ?? [];
  return kind && name ? { kind, namespace: namespace ?? IN_NAMESPACE.exec(text)?.[1], name } : undefined;
}

/** The last verb tells a controller that cannot get what it needs from one that cannot delete what is gone. */
function failsToDelete(text: string): boolean {
  const verbs = text.match(/\b(delet|remov|get|fetch|read|load|find|retriev|resolv|look|connect)/gi);
  return /delet|remov/i.test(verbs?.at(-1) ?? '');
}

function signOf(text: string, missing: NamedObject | undefined): Sign {
  // An object's name may hold any word, as in `Secret "expired-token" not found`.
  const unnamed = text.replace(/"[a-z0-9][a-z0-9./-]{0,253}"/g, '"x"');
  const signs = Object.keys(SIGNS) as Sign[];
  const sign = signs.find((each) => SIGNS[each][1].test(unnamed.replace('Policy "x"', "Policy 'x'"))) ?? 'unknown';
  if (!missing || signs.indexOf(sign) < signs.indexOf('protected')) return sign;
  const isSetting = /secret|config|class/i.test(missing.kind);
  return !isSetting && failsToDelete(unnamed) ? 'already-gone' : 'object-missing';
}

function namedIn(sign: Sign, text: string): Partial<Classified> {
  if (sign === 'rbac') {
    const [, user, verb = '', resource = '', group = '', namespace] = REFUSED_REQUEST.exec(text) ?? [];
    return user ? { rule: { user, verb, group, resource, namespace } } : {};
  }
  if (sign === 'permission') return { permission: PERMISSION.exec(text)?.[1] };
  if (sign === 'kind-missing') {
    const name = /for kind "(\w+)"|list \*?\w+\.(\w+)/.exec(text)?.slice(1).find(Boolean);
    return name ? { object: { kind: 'CustomResourceDefinition', name } } : {};
  }
  if (SIGNS[sign][0] !== 'unreachable') return {};
  const [, scheme, host] = ENDPOINT.map((pattern) => pattern.exec(text)).find(Boolean) ?? [];
  return { endpoint: host && `${scheme}${host.replace(/[.:]$/, '')}` };
}

export function classify(message: string): Classified {
  const text = plain(message);
  const object = objectsNotFoundIn(text).at(-1);
  const sign = signOf(text, object);
  return {
    class: SIGNS[sign][0],
    sign,
    ...(sign === 'admission' && { admission: admissionNamedIn(message) }),
    ...(sign === 'object-missing' && { object: object ?? settingIn(text) }),
    ...namedIn(sign, text),
  };
}

function hasFailureWord(text: string): boolean {
  return FAILURE.test(text.slice(0, MAX_TEXT).replace(NO_FAILURE, ''));
}

export function soundsLikeSuccess(text: string): boolean {
  return SUCCESS.test(text) && !hasFailureWord(text) && !/\b(not|until|wait\w*|to)\b/i.test(text);
}

/** False for a message of success, and for one that only reports progress, such as "Deleting". */
export function soundsLikeFailure(text: string): boolean {
  return hasFailureWord(text) || (!soundsLikeSuccess(text) && classify(text).sign !== 'unknown');
}
