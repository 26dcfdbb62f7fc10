// Expressions with their verdicts on POD. A unit test runs them here, and an integration test on the API server too.
import { pod } from './objects.js';

export const POD = pod('default', 'web', {
  metadata: {
    labels: { app: 'web', constructor: 'yes', 'example.com/tier': 'gold' },
    annotations: {
      ticket: 'OPS-1234',
      since: '2027-03-14T07:30:00Z',
      emoji: 'a😀b',
      ratio: '0.5',
      aaa: `${'a'.repeat(40)}!`,
    },
  },
  spec: {
    terminationGracePeriodSeconds: 45,
    containers: [
      {
        name: 'app',
        image: 'registry.example.com/app:1.2.3',
        resources: { limits: { memory: '1536Mi', cpu: '500m' } },
      },
      { name: 'proxy', image: 'envoy:latest', ports: [{ containerPort: 8080 }, { containerPort: 9090 }] },
    ],
  },
});

const lines = (text) => text.trim().split(/\n+/);

const TRUE = lines(String.raw`
object.metadata.labels.app == 'web'
object.metadata.labels.constructor == 'yes'
object.metadata.labels['example.com/tier'] in ['gold', 'silver']
'app' in object.metadata.labels && !('toString' in object.metadata.labels)
has(object.spec.containers[0].resources.limits) && !has(object.spec.containers[0].ports)
!has(object.metadata.labels.valueOf)
oldObject == null && object != null
!has(oldObject.metadata)
oldObject.?metadata.?name.orValue('none') == 'none'
object.spec.terminationGracePeriodSeconds + 1 == 46
object.spec.terminationGracePeriodSeconds / 2 == 22 && object.spec.terminationGracePeriodSeconds % 2 == 1
type(object.spec.terminationGracePeriodSeconds) == int && type(object.metadata) == map && type(1.0) == double
object.spec.terminationGracePeriodSeconds == 45.0 && object.spec.terminationGracePeriodSeconds < 45.5
request.operation == 'CREATE' && request.namespace == 'default' && request.kind.kind == 'Pod'
request.resource.resource == 'pods' && request.resource.group == '' && !has(request.subResource)
'system:authenticated' in request.userInfo.groups && request.dryRun
request.options.kind == 'CreateOptions'
namespaceObject.metadata.name == 'default' && namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == 'default'

-7 / 2 == -3 && -7 % 2 == -1
9223372036854775807 - 1 == 9223372036854775806
1u + 2u == 3u && 1u < 2 && 2.5 > 2
1.0 / 0.0 > 1e308 && double('NaN') != double('NaN')
int(2.9) == 2 && int(-2.9) == -2 && int('42') == 42 && uint(3) == 3u && double(1) == 1.0
string(1.5) == '1.5' && string(100.0) == '100' && string(true) == 'true' && string(7u) == '7'
string(1000000.0) == '1e+06' && string(0.00001) == '1e-05'
bool('true') && !bool('F') && double(object.metadata.annotations.ratio) == 0.5
bytes('é').size() == 2 && string(b'abc' + b'd') == 'abcd' && b'a' < b'b'
dyn(1) != 'a' && dyn(1) != null
[1.0, 2.0][1] / 4.0 == 0.5
false < true && 'a' < 'b'

true || object.nothing
object.nothing || true
!(object.nothing && false)
(true ? 1 : object.nothing) == 1
[0, 1].exists(n, 1 / n == 1)
![0, 2].all(n, 2 / n == 2)

object.spec.containers.all(c, c.name.size() > 2)
object.spec.containers.exists_one(c, c.image.endsWith(':latest'))
object.spec.containers.map(c, c.name) == ['app', 'proxy']
object.spec.containers.map(c, has(c.ports), c.name) == ['proxy']
object.spec.containers.filter(c, has(c.ports))[0].ports.map(p, p.containerPort).sum() == 17170
object.metadata.labels.exists(key, key.contains('/'))
[[1, 2], [3]].all(x, x.all(x, x > 0))
object.metadata.labels.all(key, value, key != '' && value != '')
['a', 'b'].exists(index, item, index == 1 && item == 'b')
[5, 5].existsOne(index, item, index == 0)
[1, 2, 3].transformList(i, n, i > 0, n * 2) == [4, 6]
{'a': 1}.transformMap(k, v, v + 1) == {'a': 2}
{'a': 'x'}.transformMapEntry(k, v, {v: k}) == {'x': 'a'}
{1: 'a', 2: 'b'}[2] == 'b' && {true: 1}[true] == 1 && {'constructor': 1}.constructor == 1
{'a': [1]} == {'a': [1]} && {'a': 1} != {'a': 1, 'b': 2} && [1] + [2] == [1, 2]
object.spec.containers[1].ports[0] == {'containerPort': dyn(8080), 'protocol': dyn('TCP')}

object.metadata.?labels.?app.orValue('') == 'web'
object.metadata.labels[?'none'].or(optional.of('x')).value() == 'x'
object.?nothing.deeper.hasValue() == false
object.spec.containers[?5].hasValue() == false
object.metadata.?name.optMap(n, n.size()).orValue(0) > 0
optional.of(1).optFlatMap(n, optional.none()).hasValue() == false
!optional.ofNonZeroValue('').hasValue() && optional.ofNonZeroValue([0]).hasValue()
object.metadata.labels.?app == optional.of('web') && object.?a == object.?b
[1, 2].first().value() == 1 && [1, 2].last().value() == 2

size(object.metadata.annotations.emoji) == 3 && object.metadata.annotations.emoji.charAt(1) == '😀'
object.metadata.annotations.emoji.indexOf('b') == 2 && object.metadata.annotations.emoji.substring(2) == 'b'
'hello'.indexOf('l', 3) == 3 && 'hello'.lastIndexOf('l') == 3 && 'hello'.lastIndexOf('l', 2) == 2 && 'a'.charAt(1) == ''
'ÀB'.lowerAscii() == 'Àb' && 'àb'.upperAscii() == 'àB' && '  a '.trim() == 'a'
'a-b-c'.replace('-', '$&') == 'a$&b$&c' && 'a-b-c'.replace('-', '', 1) == 'ab-c' && 'ab'.replace('', '-') == '-a-b-'
'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'a,b'.split(',', 0) == [] && 'ab'.split('') == ['a', 'b'] && ''.split(',') == ['']
['a', 'b'].join('-') == 'a-b' && ['a', 'b'].join() == 'ab'
strings.quote('a"\n') == '"a\\"\\n"'
'%s has %d, %s, 100%%'.format(['web', 3, true]) == 'web has 3, true, 100%'
'%.2f %x %X %o %b'.format([1.5, 255, 255, 8, 5]) == '1.50 ff FF 10 101'
'%f'.format([1234.5]) == '1,234.500000'
'%s %s'.format([['a', 'b'], {'k': 1}]) == '["a", "b"] {"k":1}'

object.metadata.annotations.ticket.matches('^[A-Z]+-[0-9]+$')
'xOPSx'.matches('(?i)ops') && matches('abc', '[[:alpha:]]+') && !'1'.matches('[[:alpha:]]')
!object.metadata.annotations.aaa.matches('^(a+)+$')
'a1b22'.find('[0-9]+') == '1' && 'a'.find('[0-9]') == ''
'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'a1b22'.findAll('[0-9]+', 1) == ['1'] && 'ab'.findAll('a*') == ['a', '']

[3, 1, 2].max() == 3 && ['b', 'a'].min() == 'a' && [1.5, 1.0].sum() == 2.5 && [1, 2, 2].isSorted()
[duration('1m'), duration('30s')].sum() == duration('90s')
[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(5) == -1
sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])

timestamp(object.metadata.annotations.since).getHours() == 7
timestamp('2027-03-14T07:30:00Z').getHours('America/New_York') == 3
timestamp('2027-03-14T06:30:00Z').getHours('America/New_York') == 1
timestamp('2027-03-14T02:30:00Z').getHours('UTC') == 2
timestamp('2027-07-01T23:30:00Z').getDayOfYear() == 181 && timestamp('2027-07-01T23:30:00Z').getDayOfYear('+02:00') == 182
timestamp('2027-01-01T00:10:00Z').getMinutes('-00:30') == 40 && timestamp('2027-01-01T00:10:00Z').getFullYear('-00:30') == 2026
timestamp('2027-01-01T00:00:00Z').getMinutes('Asia/Kolkata') == 30
[timestamp('2027-12-25T00:00:01.250+00:00')].all(t, t.getDayOfWeek() == 6 && t.getMonth() == 11 && t.getDate() == 25 && t.getDayOfMonth() == 24 && t.getSeconds() == 1 && t.getMilliseconds() == 250)
timestamp('2027-01-02T00:00:00Z') - timestamp('2027-01-01T00:00:00Z') == duration('24h')
timestamp('2027-01-01T02:00:00+02:00') == timestamp('2027-01-01T00:00:00Z')
timestamp('2027-01-01T00:00:00.000000001Z') > timestamp('2027-01-01T00:00:00Z')
string(timestamp('2027-01-01T00:00:00.5Z') + duration('1h30m')) == '2027-01-01T01:30:00.5Z'
int(timestamp('1970-01-01T00:01:00Z')) == 60 && timestamp(60) == timestamp('1970-01-01T00:01:00Z')
string(duration('1.5m')) == '90s' && string(duration('-500ms')) == '-0.5s' && duration('90m').getHours() == 1
type(duration('1s')) == google.protobuf.Duration

quantity(object.spec.containers[0].resources.limits.memory) == quantity('1.5Gi')
quantity('500m').isLessThan(quantity('1')) && quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k').compareTo(quantity('1e3')) == 0
quantity('1k').add(1).sub(quantity('500')).asInteger() == 501 && quantity('250m').asApproximateFloat() == 0.25
quantity('2Ki').isInteger() && !quantity('1.5').isInteger() && !quantity('1000m').isInteger() && quantity('1.5k').isInteger()
sign(quantity('-1m')) == -1 && isQuantity('.5') && !isQuantity('1GB') && !isQuantity('1K') && !isQuantity('')

url('https://user@Example.com:443/a b?k=1&k=2').getHost() == 'Example.com:443'
[url('https://[::1]:80/a b?k=1&k=2')].all(u, u.getHostname() == '::1' && u.getPort() == '80' && u.getScheme() == 'https' && u.getEscapedPath() == '/a%20b' && u.getQuery() == {'k': ['1', '2']})
isURL('/path') && !isURL('example.com/path') && !isURL('https://a b/') && !isURL('https://a:port/') && url('/p').getHost() == ''
ip('10.0.0.1').family() == 4 && ip('::1').isLoopback() && ip('0.0.0.0').isUnspecified() && ip('fe80::1').isLinkLocalUnicast()
ip('10.0.0.1').isGlobalUnicast() && !ip('224.0.0.1').isGlobalUnicast() && ip('224.0.0.1').isLinkLocalMulticast() && ip('ff02::1').isLinkLocalMulticast()
!isIP('010.0.0.1') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%eth0') && isIP('::')
string(ip('2001:DB8:0:0:0:0:0:1')) == '2001:db8::1' && !ip.isCanonical('2001:DB8::1') && ip('1::') == ip('1:0::')
cidr('10.0.0.0/8').containsIP('10.2.3.4') && !cidr('10.0.0.0/8').containsIP(ip('::1')) && cidr('2001:db8::/32').containsCIDR('2001:db8:1::/48')
cidr('10.1.2.3/16').masked() == cidr('10.1.0.0/16') && cidr('10.1.2.3/16').ip() == ip('10.1.2.3') && cidr('::/0').prefixLength() == 0
!isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0') && string(cidr('10.0.0.0/8')) == '10.0.0.0/8'

semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0')) && semver('1.2.3').minor() == 2
semver('1.0.0-alpha.2').isLessThan(semver('1.0.0-alpha.beta')) && semver('1.0.0-a').isLessThan(semver('1.0.0-a.1')) && semver('1.0.0+a') == semver('1.0.0+b')
!isSemver('v1.2.3') && !isSemver('1.02.3') && isSemver('v1.02', true) && semver('v2', true).major() == 2 && !isSemver('1.2-rc', true)
!format.dns1123Label().validate('my-name').hasValue() && format.dns1123Label().validate('My.name').hasValue()
!format.named('qualifiedName').value().validate('example.com/Name_1').hasValue() && !format.named('none').hasValue()
!format.dns1123SubdomainPrefix().validate('a.b-').hasValue() && format.dns1035Label().validate('1a').hasValue()
!format.uuid().validate('123e4567-e89b-12d3-a456-426614174000').hasValue() && format.date().validate('2027-02-30').hasValue()
`);

const FALSE = lines(`
object.metadata.labels.app == 'db'
object.spec.containers.all(c, has(c.ports))
object.spec.containers.exists(c, c.image.startsWith('docker.io/'))
!object.spec.containers.exists(c, c.image.endsWith(':latest'))
object.spec.terminationGracePeriodSeconds <= 30
object.spec.terminationGracePeriodSeconds == '45'
has(object.metadata.annotations.owner)
object.nothing && false
object.metadata.annotations.ticket.matches('^INC-')
quantity(object.spec.containers[0].resources.limits.memory).isLessThan(quantity('1Gi'))
[1, 1].exists_one(n, n == 1)
request.userInfo.username.startsWith('system:')
`);

const ERROR = lines(`
object.nothing == 1
oldObject.metadata.name == 'web'
object.metadata.labels.toString == ''
object.spec.containers[2].name == 'x'
object.spec.containers[-1].name == 'x'
object.nothing || false
object.spec.containers.all(c, c.ports.size() > 0)
[0, 1].exists_one(n, 1 / n == 1)
object.spec.terminationGracePeriodSeconds + 1.0 > 0.0
object.spec.terminationGracePeriodSeconds / 0 == 1
object.spec.terminationGracePeriodSeconds + 9223372036854775807 > 0
uint(object.spec.terminationGracePeriodSeconds) - 46u > 0u
object.metadata.name > 1
object.metadata.name.all(c, true)
int(object.metadata.annotations.ticket) == 1
int(object.metadata.annotations.ratio) == 0
timestamp(object.metadata.annotations.ticket) > timestamp(0)
duration(object.metadata.annotations.ticket) > duration('1s')
timestamp(object.metadata.annotations.since).getHours('Nowhere/' + object.metadata.name) == 1
quantity(object.metadata.annotations.ticket) == quantity('1')
quantity(object.metadata.annotations.ratio).asInteger() == 0
'a'.matches(object.metadata.annotations.ticket + '(')
object.metadata.name.substring(100) == ''
object.?nothing.value() == 1
object.spec.containers.filter(c, false).map(c, c.name).min() == ''
ip(object.metadata.name).family() == 4
`);

/** Refused before any request. */
const REFUSED = lines(`
object.metadata.name ==
objet.metadata.name == 'web'
request.usrInfo.username == 'alice'
request.uid == ''
1 == 'a'
1 + 1.0 == 2.0
'a'.nothing()
size(1) == 1
[1, 'a'].size() == 2
(true ? 1 : 'a') == 1
'text'
has(object)
'a'.matches('(?=a)')
duration('1d') > duration('1s')
timestamp('2027-02-30T00:00:00Z') > timestamp(0)
cel.bind(x, 1, x == 1)
b'a'.hex() == '61'
params.limit == 1
variables.none == 1
`);

export const EXPRESSIONS = Object.entries({ true: TRUE, false: FALSE, error: ERROR, refused: REFUSED }).flatMap(
  ([verdict, expressions]) => expressions.map((expression) => ({ expression, verdict })),
);
