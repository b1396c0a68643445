// Each file in targets/ exports `async function runCase(seed)`, which is deterministic in its seed, throws on a finding
// and otherwise gives a short label for what happened. It may also export `weight`, its share of a long run (1), and
// `quickCases`, how many seeds `npm test` tries (20).
import { readdirSync } from 'node:fs';

const folder = new URL('targets/', import.meta.url);

export const targetNames = () =>
  readdirSync(folder)
    .filter((file) => file.endsWith('.js'))
    .map((file) => file.slice(0, -'.js'.length))
    .sort();

export async function loadTarget(name) {
  if (!targetNames().includes(name))
    throw new Error(`there is no fuzz target '${name}'; the targets are ${targetNames().join(', ')}`);
  return { weight: 1, quickCases: 20, ...(await import(new URL(`${name}.js`, folder))), name };
}
