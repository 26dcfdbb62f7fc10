import { type Command, Option } from 'commander';
import { readDump } from '../../cluster/dump/read.ts';
import { dumpView } from '../../cluster/dump/view.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { protectionMarks } from '../../commands/impact/protected.ts';
import { findNamed, parseDeleteArguments, type Source } from '../../commands/impact/targets.ts';
import { impactOfDeleting } from '../../evidence/impact/impact.ts';
import { impactReport, type Section } from '../../explain/impact-report.ts';
import { destroysData, hidingGaps } from '../../impact/consent.ts';
import type { Propagation } from '../../impact/types.ts';
import { impactJson } from '../../output/impact-json.ts';
import { jsonText } from '../../output/json.ts';
import { styleFor } from '../../output/style.ts';
import type { PolicyFlags } from '../../policy/store.ts';
import { systemClock } from '../../util/clock.ts';
import { sanitize } from '../../util/text.ts';
import { EXIT } from '../exit.ts';
import {
  connect,
  examples,
  type KubectlFlags,
  namespaceFrom,
  oneOf,
  outputOption,
  policyFrom,
  repeated,
  withKubectlFlags,
} from '../flags.ts';
import { showProgress, warn } from '../stderr.ts';
import { print } from '../stdout.ts';

interface ImpactFlags extends KubectlFlags, PolicyFlags {
  readonly cascade: Propagation;
  readonly state?: readonly string[];
  readonly full?: boolean;
  readonly output: 'text' | 'json';
}

const PROPAGATIONS: readonly Propagation[] = ['background', 'foreground', 'orphan'];

/** kubectl still takes the `true` and `false` of its older versions. */
function parseCascade(text: string): Propagation {
  return oneOf(PROPAGATIONS, text.replace(/^true$/, 'background').replace(/^false$/, 'orphan'));
}

async function sourceFrom(flags: ImpactFlags): Promise<Source> {
  if (flags.state) {
    const contents = await readDump(flags.state, warn);
    const view = dumpView(contents, contents.ownTime() ?? systemClock.now());
    return { view, namespace: flags.namespace, fromFiles: true };
  }
  const api = await connect(flags);
  const view = liveView(api, { onProgress: (resource, read) => showProgress(`Read ${read} ${resource}...`) });
  return { view: batched(view), namespace: namespaceFrom(flags, api), fromFiles: false };
}

function sectionText({ title, tone, lines }: Section): string {
  // `sanitize` would trim the indent of a line that is not ASCII, as a line of the tree is.
  const body = lines.map((line) => `  ${line.replace(/\S.*/s, sanitize)}\n`);
  return `${styleFor()(tone, sanitize(title))}\n${body.join('')}`;
}

async function run(args: readonly string[], flags: ImpactFlags): Promise<void> {
  const names = parseDeleteArguments(args);
  const policy = await policyFrom(flags);
  const source = await sourceFrom(flags);
  const impact = await impactOfDeleting(await findNamed(names, source), source.view, flags.cascade);
  process.exitCode = destroysData(impact) || hidingGaps(impact).length > 0 ? EXIT.found : EXIT.ok;
  const marks = await protectionMarks(impact, policy, source.view);
  const options = { full: flags.full ?? false, fromFiles: source.fromFiles, protections: marks.sentences };
  print(
    flags.output === 'json'
      ? jsonText({ impact: { ...impactJson(impact), protected: marks.json } })
      : impactReport(impact, options).map(sectionText).join('\n'),
  );
}

export function register(program: Command): void {
  const cascade = new Option('--cascade <policy>', 'what happens to dependents, as in kubectl delete')
    .choices(PROPAGATIONS)
    .default('background')
    .preset('background')
    .argParser(parseCascade);
  const command = program
    .command('impact')
    .description('show which disks and objects a delete would destroy, without deleting')
    .argument('<TYPE/NAME...>', 'what you would pass to kubectl delete; NAMESPACE/TYPE/NAME for an object outside -n')
    .addOption(cascade)
    .option('--state <path>', 'read a dump or kubectl get -o json output, not a cluster (repeatable)', repeated)
    .option('--policy <path>', 'a policy file or folder, to mark the objects that its protect covers')
    .option('--full', 'list every disk and object')
    .addOption(outputOption(['text', 'json']));
  examples(withKubectlFlags(command, { allNamespaces: false }), [
    '$0 impact namespace/shop',
    '$0 impact statefulset/db -n shop --cascade=orphan',
    '$0 impact crd/widgets.example.com -o json',
    '$0 impact deployment/web -n shop --state cluster.json',
  ]).action(run);
}
