// URLs, as Go reads them. JavaScript's `URL` would drop a default port, change the host's case and refuse a bare path.
import { spend } from '../cost.ts';
import { orInvalid } from '../values.ts';
import type { Library } from './overload.ts';

type Url = Readonly<Record<'identity' | 'scheme' | 'host' | 'path' | 'query', string>>;

const PARTS = /^(?:([a-z][a-z0-9+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?/i;
const HOST = /^(\[[\w:.%]+\]|[^\s\\^`{|}[:]*)(:\d*)?$/;

export function parseUrl(text: string): Url | undefined {
  spend(20 + text.length);
  const [, scheme = '', authority = '', path = '', query = ''] = PARTS.exec(text) ?? [];
  const host = authority.slice(authority.lastIndexOf('@') + 1);
  const isValid =
    (scheme || text.startsWith('/')) && HOST.test(host) && !/\p{Cc}/u.test(text) && !/%(?![\da-f]{2})/i.test(path);
  return isValid
    ? { identity: text, scheme: scheme.toLowerCase(), host, path: path.startsWith('/') ? path : '', query }
    : undefined;
}

function queryOf({ query }: Url): Map<string, string[]> {
  spend(5 * query.length);
  const values = new Map<string, string[]>();
  for (const [key, value] of new URLSearchParams(query)) {
    if (!values.has(key)) values.set(key, []);
    values.get(key)?.push(value);
  }
  return values;
}

/** For a method that reads all of the URL again. */
function reading(part: (url: Url) => string): (url: Url) => string {
  return (url) => {
    spend(url.identity.length);
    return part(url);
  };
}

export const URLS: Library = {
  'url(string): url': (text: string) => orInvalid(parseUrl(text), 'URL'),
  'isURL(string): bool': (text: string) => parseUrl(text) !== undefined,
  'url.getScheme(): string': ({ scheme }: Url) => scheme,
  'url.getHost(): string': ({ host }: Url) => host,
  'url.getHostname(): string': reading(({ host }) => host.replace(/:\d*$/, '').replace(/^\[|\]$/g, '')),
  'url.getPort(): string': reading(({ host }) => /:(\d*)$/.exec(host)?.[1] ?? ''),
  'url.getEscapedPath(): string': reading(({ path }) => encodeURI(path).replaceAll('%25', '%')),
  'url.getQuery(): map': queryOf,
};
