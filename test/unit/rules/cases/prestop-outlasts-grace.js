import { pod } from '#test/support/objects.js';
import { creating, passes, updating, warns, web } from '../world.js';

export const gist = /sleeps .*, but the grace period is \d+s\. The container gets no time/;

const hooked = (preStop) => [{ name: 'app', lifecycle: { preStop } }];
const executing = (...command) => web({}, { containers: hooked({ exec: { command } }) });
const script = (text) => creating(executing('/bin/sh', '-c', text));

export const cases = [
  warns('a sleep longer than the grace', creating(executing('sleep', '60')), { says: /sleeps 60s, .* is 30s/ }),
  warns('a built-in sleep of the whole grace', creating(web({}, { containers: hooked({ sleep: { seconds: 30 } }) }))),
  warns(
    "a sidecar's sleep",
    creating(pod('shop', 'web', { spec: { initContainers: hooked({ sleep: { seconds: 30 } }) } })),
  ),
  warns('sleeps that add up', script('sleep 20; nginx -s quit && sleep 15'), { says: '35s' }),
  warns('a sleep in minutes', script('/bin/sleep 2m'), { says: '120s' }),
  warns('a sleep with no end', script('exec sleep infinity'), { says: 'forever' }),
  warns('a background sleep that is waited for', script('sleep 45 & wait')),
  warns('a sleep after a background command', script('nginx -s quit & sleep 45')),
  warns('a sleep whose output is redirected', script('sleep 45 >/dev/null 2>&1')),
  warns(
    'an update that shortens the grace',
    updating(executing('sleep', '20'), { spec: { template: { spec: { terminationGracePeriodSeconds: 10 } } } }),
  ),
  passes('a sleep that leaves time', creating(executing('sleep', '29'))),
  passes('a polling loop', script('while pgrep nginx; do sleep 1; done')),
  passes('sleeps in different branches', script('if [ -f /a ]; then sleep 20; else sleep 20; fi')),
  passes('a sleep in the background', script('sleep 60 & nginx -s quit')),
  passes('sleeps side by side', script('sleep 20 & sleep 20 & wait')),
  passes('a sleep in a comment', script('true # sleep 60')),
  passes('a command that only mentions sleep', creating(executing('echo', 'sleep', '60'))),
  passes('an HTTP hook', creating(web({}, { containers: hooked({ httpGet: { port: 80 } }) }))),
  passes('an update that leaves it as it was', updating(executing('sleep', '60'), { spec: { replicas: 5 } })),
];
