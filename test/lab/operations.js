// Runs `recover`, `teardown` and `resolve --finalizer` as alice, and reads what they wrote from the audit log.
import { once } from 'node:events';
import { symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { quote } from '#src/util/text.js';
import { graceguard, MAIN } from '#test/support/cli.js';
import { run, scratch, start } from '#test/support/process.js';
import { findProgram } from './binaries.js';
import { LabProxy } from './proxy.js';

const isQuestion = (path) => /selfsubject/.test(path);

/** Gives the result with its `json`, where that was asked for. */
export async function operate(lab, args, { kubeconfig = lab.kubeconfig('alice'), ...options } = {}) {
  const result = await graceguard([...args, '--kubeconfig', kubeconfig], options);
  return args.includes('-ojson') && result.stdout ? { ...result, json: JSON.parse(result.stdout) } : result;
}

/** Gives a function that lists the user's writes from now on, each as `verb resource[/subresource] name`. */
export function watchWrites(lab, user = 'alice') {
  const from = lab.auditLog().length;
  return ({ events = true } = {}) =>
    lab
      .auditLog()
      .slice(from)
      .filter(
        ({ verb, user: { username }, requestURI }) =>
          username === user &&
          !/^(get|list|watch)$/.test(verb) &&
          !isQuestion(requestURI) &&
          !(verb === 'delete' && requestURI.includes('dryRun=All')),
      )
      .filter(({ objectRef }) => events || objectRef.resource !== 'events')
      .map(
        ({ verb, objectRef: { resource, subresource, name } }) =>
          `${verb} ${resource}${subresource ? `/${subresource}` : ''} ${name}`,
      );
}

/** Runs a command again and again, killing it as soon as it has made a write, until a run makes none. */
export async function killedAfterEachWrite(lab, args) {
  const proxy = await LabProxy.start(lab);
  const isWrite = ({ method, path, query }) =>
    method !== 'GET' && !query.dryRun && !isQuestion(path) && !path.includes('/events');
  for (let kills = 0; ; kills++) {
    const from = proxy.requests.length;
    const child = start(process.execPath, [MAIN, ...args, '--kubeconfig', proxy.kubeconfig('alice')]);
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => {
        output += text;
      });
    const stopWatching = proxy.intercept((_call, response) => {
      if (!proxy.requests.slice(from).some((call) => isWrite(call) && call.status < 300)) return;
      child.kill('SIGKILL');
      response.destroy();
    });
    const [code, signal] = await once(child, 'close');
    stopWatching();
    if (signal) continue;
    await proxy.stop();
    return { code, kills, output };
  }
}

/** The messages of the Events that operations wrote. */
export async function journal(lab, reason) {
  return (await lab.admin.must('GET', `/api/v1/events?fieldSelector=reason=${reason}`)).items.map(
    ({ message }) => message,
  );
}

/** Why a test of the prompt is skipped. The `script` of BSD and macOS takes other flags. */
export const NO_TERMINAL = process.platform === 'linux' ? undefined : "the prompt's test needs util-linux's script";

/**
 * Runs a command on a real terminal. When it asks, this awaits `meanwhile(textSoFar)` and then types `answer`.
 * A terminal has one stream, so `output` has everything, and `json` is the document at its end.
 */
export async function atPrompt(lab, args, { meanwhile, answer = 'y', kubeconfig = lab.kubeconfig('alice'), cwd } = {}) {
  const line = [process.execPath, MAIN, ...args, '--kubeconfig', kubeconfig].map(quote).join(' ');
  const child = start('script', ['--quiet', '--return', '--command', line, '/dev/null'], {
    cwd,
    env: { SHELL: '/bin/sh', NO_COLOR: '1' },
  });
  const closed = once(child, 'close');
  let output = '';
  const asks = new Promise((resolve) => {
    child.stdout.setEncoding('utf8').on('data', (text) => {
      output += text.replaceAll('\r', '');
      if (output.includes('[y/N] ')) resolve(true);
    });
  });
  const asked = await Promise.race([asks, closed.then(() => false)]);
  if (asked) {
    await meanwhile?.(output);
    child.stdin.write(`${answer}\n`);
  }
  const [code] = await closed;
  const [document] = (args.includes('-ojson') && /\{\n {2}"operation".*\n\}/s.exec(output)) || [];
  return { code, asked, output, json: document && JSON.parse(document) };
}

/** Runs a printed command in a shell that has kubectl and our plugin. The plugin also gets --yes, and `flags`. */
export function paste(command, { cwd = scratch(), flags = [] } = {}) {
  const bin = scratch();
  symlinkSync(findProgram('kubectl'), join(bin, 'kubectl'));
  const [program, more] = [[process.execPath, MAIN], flags].map((words) => words.map(quote).join(' '));
  const plugin = `#!/bin/sh\nexec ${program} "$@" --yes ${more}\n`;
  writeFileSync(join(bin, 'kubectl-graceguard'), plugin, { mode: 0o755 });
  return run('sh', ['-c', command], { cwd, env: { PATH: `${bin}${delimiter}${process.env.PATH}`, KUBECACHEDIR: bin } });
}
