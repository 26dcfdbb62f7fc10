import t from 'tap';
import { proxyFor } from '#src/util/proxy/proxy.js';

const HTTPS_PROXY = 'http://proxy.test:3128';

t.test('NO_PROXY is read as Go reads it', async (t) => {
  const cases = [
    ['example.com', ['example.com', 'api.example.com:6443'], ['badexample.com']],
    ['.example.com', ['api.example.com'], ['example.com']],
    ['*.EXAMPLE.com', ['api.example.com'], ['example.com']],
    ['example.com:443', ['example.com'], ['example.com:6443']],
    ['a.test, 10.96.0.0/12', ['10.96.0.1', '10.111.0.1'], ['10.112.0.1', '[fd00::1]']],
    ['10.0.0.1', ['10.0.0.1:6443'], ['110.0.0.1']],
    ['fd00::/8,2001:db8::1', ['[fd00::1]', '[2001:db8:0::1]'], ['[2001:db8::2]']],
    ['[fd00::1]:6443', ['[fd00::1]:6443'], ['[fd00::1]']],
    ['*', ['example.com', '10.0.0.1'], []],
    [',10.0.0.0/99,10.0.0.0/', ['localhost', '127.1.2.3', '[::1]'], ['example.com', '10.0.0.1']],
  ];
  for (const [NO_PROXY, direct, proxied] of cases) {
    const isProxied = (host) => proxyFor(new URL(`https://${host}`), { HTTPS_PROXY, NO_PROXY });
    t.same([...direct, ...proxied].filter(isProxied), proxied, NO_PROXY);
  }
});

t.test('each scheme has its own variable, and a bad value is not repeated', async (t) => {
  t.equal(proxyFor(new URL('http://a.test'), { HTTPS_PROXY }), undefined);
  t.equal(proxyFor(new URL('http://a.test'), { http_proxy: 'proxy.test:3128' }).origin, HTTPS_PROXY);
  t.throws(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY: 'ftp://me:s3cret@proxy.test' }), {
    message: /^HTTPS_PROXY is not an http, https or socks5 URL$/,
  });
});
