// Kubernetes' named formats: `format.dns1123Label().validate(name)`.
import { spend } from '../cost.ts';
import { Typed } from '../values.ts';
import { forEach, type Library } from './overload.ts';
import { parseTimestamp } from './time.ts';
import { parseUrl } from './url.ts';

type Test = (text: string) => boolean;

const LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';

function matching(pattern: string, maxLength = Number.POSITIVE_INFINITY): Test {
  const whole = new RegExp(`^(?:${pattern})$`);
  return (text) => text.length <= maxLength && whole.test(text);
}

/** A prefix gets more characters, so it may end in a dash. */
function asPrefix(test: Test): Test {
  return (text) => test(text.replace(/(?<=.)-$/, 'a'));
}

const dns1123Label = matching(LABEL, 63);
const dns1123Subdomain = matching(`${LABEL}(?:\\.${LABEL})*`, 253);
const dns1035Label = matching(`(?=[a-z])${LABEL}`, 63);
const isName = matching('[A-Za-z0-9](?:[\\w.-]*[A-Za-z0-9])?', 63);

function qualifiedName(text: string): boolean {
  const slash = text.indexOf('/');
  return isName(text.slice(slash + 1)) && (slash < 0 || dns1123Subdomain(text.slice(0, slash)));
}

const FORMATS: Readonly<Record<string, Test>> = {
  dns1123Label,
  dns1123Subdomain,
  dns1035Label,
  dns1123LabelPrefix: asPrefix(dns1123Label),
  dns1123SubdomainPrefix: asPrefix(dns1123Subdomain),
  dns1035LabelPrefix: asPrefix(dns1035Label),
  qualifiedName,
  labelValue: (text) => text === '' || isName(text),
  uri: (text) => parseUrl(text) !== undefined,
  uuid: matching('[\\da-fA-F]{8}(?:-?[\\da-fA-F]{4}){3}-?[\\da-fA-F]{12}'),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z0-9+/]+={0,2}$/.test(text),
  date: (text) => parseTimestamp(`${text}T00:00:00Z`) !== undefined,
  datetime: (text) => parseTimestamp(text) !== undefined,
};

/** The content of a format is its name. */
export const NAMED_FORMATS: Library = {
  ...forEach(Object.keys(FORMATS), (name) => ({ [`format::${name}(): format`]: () => name })),
  'format::named(string): optional': (name: string) =>
    Object.hasOwn(FORMATS, name) ? new Typed('format', name) : undefined,
  'format.validate(string): optional': (name: string, text: string) => {
    spend(20 + text.length);
    return FORMATS[name]?.(text) ? undefined : [`must have the format ${name}`];
  },
};
