import t from 'tap';
import { secondsTolerated } from '#src/kube/pods/pod.js';

t.test("Gt and Lt compare the taint's value with the toleration's, as whole numbers", async (t) => {
  const cases = [
    ['Gt', '900', '1000', true],
    ['Gt', '900', '900', false],
    ['Lt', '900', '-5', true],
    ['Lt', '900', '900', false],
    ['Lt', '900', '', false],
    ['Gt', '900', '0950', false],
    ['Gt', 'low', 'low', false],
    ['Equal', '900', '900', true],
  ];
  for (const [operator, value, tainted, tolerated] of cases) {
    const pod = { spec: { tolerations: [{ key: 'sla', operator, value, tolerationSeconds: 60 }] } };
    const taint = { key: 'sla', value: tainted, effect: 'NoExecute' };
    t.equal(secondsTolerated(pod, taint), tolerated ? 60 : 0, `"${tainted}" ${operator} ${value}`);
  }
});
