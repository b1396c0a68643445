// The properties that only the compiler, the executor, the ops and their numerics know of. A browser's bundle shortens them.
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, sep } from 'node:path';

const INNER = /^(codegen|compiler|numerics|ops|runtime|webgpu)\//;
/** The GPU's objects come from the browser, so only the others' names are taken. */
const OWNERS = /^(codegen|compiler|numerics|ops|runtime)\//;
/** A member of a class or an interface. */
const DECLARED = /(?:\breadonly |^ {2}(?:get |\*)?)([a-z][A-Za-z]{3,})\??[:(]/gm;

function textsIn(folder, isWanted, options) {
  const names = readdirSync(folder, options).filter(
    (name) => name.endsWith('.ts') && isWanted(name.replaceAll(sep, '/')),
  );
  return names.map((name) => readFileSync(join(folder, name), 'utf8')).join('\n');
}

const sources = (isWanted) => textsIn('src', isWanted, { recursive: true });
const matchesIn = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** Whatever is also quoted or exported, or is a word in the rest of the source or in the engine's library, keeps its name. */
export function innerNames() {
  const library = textsIn(dirname(createRequire(import.meta.url).resolve('typescript')), (name) =>
    name.startsWith('lib.'),
  );
  const inner = sources((name) => INNER.test(name));
  const kept = new Set([
    ...matchesIn(library + sources((name) => !INNER.test(name)), /(\w+)/g),
    ...matchesIn(inner, /'(\w+)'/g),
    // The members of a module's namespace are not renamed with their uses.
    ...matchesIn(inner, /^export (?:const|function\*?) (\w+)/gm),
  ]);
  const declared = new Set(
    matchesIn(
      sources((name) => OWNERS.test(name)),
      DECLARED,
    ),
  );
  return new RegExp(`^(${[...declared].filter((name) => !kept.has(name)).join('|')})$`);
}
