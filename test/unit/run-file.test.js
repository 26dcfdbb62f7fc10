import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scratch } from '#test/support/process.js';
import { runFile } from '#test/support/run-file.js';

const printing = (...lines) => `console.log(${JSON.stringify(['TAP version 14', ...lines].join('\n'))});`;

const CASES = {
  'a pass': [printing('ok 1', 'ok 2', '1..2'), { passed: 2, failed: 0 }],
  'a failed assertion': [printing('ok 1', 'not ok 2 - sums', '1..2'), { passed: 1, failed: 1, details: /sums/ }],
  'a crash after its last assertion': [`${printing('ok 1', '1..1')} process.exitCode = 3;`, { failed: 1 }],
  'an exit before its plan': [printing('ok 1'), { failed: 1, details: /ended early/ }],
  'no assertion': ['', { passed: 0, failed: 1 }],
  'a skip': [printing('ok 1 # SKIP needs etcd', '1..1'), { failed: 0, skipped: 1, details: /needs etcd/ }],
  'a skip, in CI': [printing('ok 1 # SKIP needs etcd', '1..1'), { failed: 1, skipped: 0 }, { failSkip: true }],
};

for (const [name, [program, wanted, options]] of Object.entries(CASES))
  t.test(`the runner counts ${name}`, async (t) => {
    const file = join(scratch(), 'case.js');
    writeFileSync(file, program);
    t.match(await runFile(file, { ...options, env: { NODE_V8_COVERAGE: '' } }), wanted);
  });
