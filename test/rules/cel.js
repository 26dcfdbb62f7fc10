// Evaluates the little CEL that triggers use, by rewriting it as JavaScript. test/cluster has the API server compile it.
import { isDeepStrictEqual } from 'node:util';

const PATH = '[a-zA-Z]+(?:\\.\\w+)+';

/** As in CEL, reading a field that is absent is an error, which would make the API server skip the webhook. */
function read(root, fields) {
  return fields.reduce((value, field) => {
    if (value?.[field] === undefined) throw new Error(`no such key: ${field}`);
    return value[field];
  }, root);
}

const FUNCTIONS = {
  read,
  has: (root, fields) => read(root, fields.slice(0, -1))[fields.at(-1)] !== undefined,
  among: (item, all) => (Array.isArray(all) ? all.includes(item) : Object.hasOwn(all, item)),
  same: isDeepStrictEqual,
};

export function holds(expression, { object = null, oldObject = null }) {
  const operands = (path) => `${path.split('.')[0]}, ${JSON.stringify(path.split('.').slice(1))}`;
  const code = expression
    .replace(new RegExp(`(${PATH}) != (${PATH})`, 'g'), '!same($1, $2)')
    .replace(new RegExp(`('[^']*'|${PATH}) in (\\[.*?\\]|${PATH})`, 'g'), 'among($1, $2)')
    .replace(/\.exists\((\w+), /g, ' .some(($1) => ')
    .replace(new RegExp(`'[^']*'|has\\((${PATH})\\)|(${PATH})`, 'g'), (text, tested, path) => {
      if (tested) return `has(${operands(tested)})`;
      return path ? `read(${operands(path)})` : text;
    });
  const scope = { ...FUNCTIONS, object, oldObject };
  return new Function(...Object.keys(scope), `return ${code}`)(...Object.values(scope));
}
