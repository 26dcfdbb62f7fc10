import t from 'tap';
import { checkSamples } from '#test/support/samples.js';

t.test('pods, drains and volumes, rebuilt from public reports', (t) => checkSamples(t, 'blockers'));
t.test("operators' objects and waiting replacements, rebuilt from public reports", (t) => checkSamples(t, 'reports'));
t.test('files that hold only part of the cluster', (t) => checkSamples(t, 'partial'));
