import { X509Certificate } from 'node:crypto';
import t from 'tap';
import { bundleOf, certificateSetIn, entriesOf, nextStep, restoreStep } from '#src/tls/certificate-set.js';

const DAY = 86_400_000;
const START = Date.parse('2030-01-01T00:00:00Z');
const calm = { host: 'graceguard.guard.svc', now: START, settled: true, forced: false };
const { certificates: first } = await nextStep(undefined, calm);

function trusts(bundle, leaf, now) {
  const valid = ({ validFrom, validTo }) => Date.parse(validFrom) <= now && now < Date.parse(validTo);
  const served = new X509Certificate(leaf.cert);
  const cas = bundle.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem));
  return valid(served) && cas.some((ca) => valid(ca) && served.verify(ca.publicKey));
}

t.test('over ten years, a replica or an API server that is one step behind still agrees with the rest', async (t) => {
  const taken = [];
  let certificates = first;
  for (let now = START; now < START + 3650 * DAY; now += 5 * DAY) {
    const step = await nextStep(certificates, { ...calm, now });
    const next = step?.certificates ?? certificates;
    const pairs = [certificates, next].flatMap((published) =>
      [certificates, next].map(({ leaf }) => [bundleOf(published), leaf]),
    );
    if (!pairs.every(([bundle, leaf]) => trusts(bundle, leaf, now))) t.fail(`${step?.name} at ${new Date(now)}`);
    taken.push(step?.name);
    certificates = certificateSetIn(entriesOf(next));
  }
  const times = (name) => taken.filter((step) => step === name).length;
  t.same(['created', 'next CA added', 'next CA in use', 'previous CA dropped'].map(times), [0, 4, 4, 4]);
  t.ok(times('leaf renewed') > 40);
});

t.test('a forced rotation waits at each step until the bundle has spread', async (t) => {
  let certificates = first;
  for (const name of ['next CA added', 'next CA in use', 'previous CA dropped']) {
    const step = await nextStep(certificates, { ...calm, forced: true });
    t.equal(step.name, name);
    certificates = step.certificates;
    t.equal(await nextStep(certificates, { ...calm, settled: false }), undefined);
  }
  t.notOk(trusts(bundleOf(certificates), first.leaf, START), 'the old leaf is no longer trusted');
});

t.test('what cannot be served is replaced at once', async (t) => {
  const { certificates: other } = await nextStep(undefined, calm);
  const cases = [
    ['an expired leaf', {}, { now: START + 200 * DAY }, 'leaf renewed'],
    ['an expired CA', {}, { now: START + 2000 * DAY }, 'created'],
    ['a CA from the future', {}, { now: START - DAY }, 'created'],
    ['a leaf for another Service', {}, { host: 'graceguard.moved.svc' }, 'leaf renewed'],
    ['a leaf that is cut short', { 'tls.crt': first.leaf.cert.slice(0, 200) }, {}, 'leaf renewed'],
    ['a leaf with the wrong key', { 'tls.key': other.leaf.key }, {}, 'leaf renewed'],
    ["another CA's leaf", { 'tls.crt': other.leaf.cert, 'tls.key': other.leaf.key }, {}, 'leaf renewed'],
    ['a CA with no key', { 'ca.key': undefined }, {}, 'created'],
  ];
  for (const [what, damage, change, name] of cases) {
    const circumstances = { ...calm, settled: false, ...change };
    const step = await nextStep(certificateSetIn({ ...entriesOf(first), ...damage }), circumstances);
    t.equal(step.name, name, what);
    t.ok(trusts(bundleOf(step.certificates), step.certificates.leaf, circumstances.now));
  }
});

t.test('a certificates from any step of a rotation is restored without the CAs that were dropped since', async (t) => {
  const steps = [first];
  while (steps.length < 4) steps.push((await nextStep(steps.at(-1), { ...calm, forced: true })).certificates);
  const [, added, inUse, dropped] = steps;
  const restored = (remembered, ...published) => restoreStep(remembered, published.map(bundleOf))?.certificates;

  for (const certificates of steps) {
    t.same(
      entriesOf(restored(certificates, certificates)),
      entriesOf(certificates),
      'whole, if it is the one published',
    );
    t.same(entriesOf(restored(certificates)), entriesOf(certificates), 'or if none is');
  }
  t.same(entriesOf(restored(inUse, dropped)), entriesOf(dropped));
  t.same(entriesOf(restored(added, dropped)), entriesOf({ ca: dropped.ca }));
  t.same(entriesOf(restored(added, first, added)), entriesOf(added), 'one configuration is enough to trust a CA');
  t.equal(restored(first, dropped), undefined);
});
