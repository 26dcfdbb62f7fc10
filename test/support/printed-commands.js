// Finds the commands in what graceguard prints, or in its source.

const VERBS = `annotate apply auth cordon create debug delete describe drain edit events exec get graceguard
  label logs patch replace rollout scale taint uncordon wait`.split(/\s+/);
/** In `kubectl drain refuses it`, the command is the subject of a sentence. */
const PROSE = /(?:refuses|does|would|will|skips|ignores|gives|shows|evicts|waits|can|cannot|and|or|is|has)\b/.source;
const KUBECTL = `kubectl (?:-n |--|(?:${VERBS.join('|')}) (?!${PROSE}))`;
const HELM = `helm (?:get|history|install|list|rollback|status|uninstall|upgrade)\\b(?! ${PROSE})`;
const OURS = `(?<!kubectl )graceguard (?:audit|doctor|dump|impact|recover|resolve|restore|teardown|why) (?!${PROSE}|command|removed)`;

export const COMMAND_START = new RegExp(`\\b(?:${KUBECTL}|${HELM}|${OURS})`);

export function stringsIn(value) {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** Each runs to the next command or to the end of its line, so both sides of a pipe are found. */
export function commandsIn(value) {
  return stringsIn(value)
    .flatMap((text) => text.split(new RegExp(`\\n|(?=${COMMAND_START.source})`)))
    .filter((part) => part.search(COMMAND_START) === 0);
}

/** The commands that would not reach this context. */
export function astray(commands, { context, kubeconfig }) {
  return commands.filter((command) => {
    const flag = command.startsWith('helm') ? '--kube-context' : '--context';
    return !command.includes(` --kubeconfig ${kubeconfig} ${flag} ${context}`) || command.includes('--token');
  });
}
