import t from 'tap';
import { checkSamples } from '#test/support/samples.js';

t.test('pods that must not be called safe, and requests that must be denied', (t) => checkSamples(t, 'safety'));
