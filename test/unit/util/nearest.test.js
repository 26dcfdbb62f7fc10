import t from 'tap';
import { nearest } from '#src/util/nearest.js';
import { graceguard } from '#test/support/cli.js';
import { fileOf, POLICY_HEAD } from '#test/support/files.js';

t.test('a word is suggested only when it is close', async (t) => {
  const choices = ['why', 'mode', 'Node', 'rules', 'resolve', 'maxSeconds', 'enforce', 'statefulset'];
  const close = {
    wyh: 'why',
    mod: 'mode',
    node: 'Node',
    max: 'maxSeconds',
    enforcement: 'enforce',
    staefulst: 'statefulset',
  };
  for (const [word, meant] of Object.entries(close)) t.equal(nearest(word, choices), meant, word);
  for (const word of ['', 'x', 'banana', 'delete', 'for', 'spec', 'mode'.repeat(100)])
    t.equal(nearest(word, choices), undefined, word.slice(0, 10));
});

t.test('a policy key that is like no other gets the list of keys', async (t) => {
  const { stderr } = await graceguard(['check', '--policy', fileOf(`${POLICY_HEAD}banana: 1\nmode: strict\n`)]);
  t.match(stderr, /unknown key "banana"; the keys here are .*overrides/);
  t.notMatch(stderr, 'did you mean');
});
