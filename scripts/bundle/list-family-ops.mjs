// Prints, for each module named, the ops that importing it adds, and whether each computes. It needs a fresh process.
import { pathToFileURL } from 'node:url';
import { computes, implementedOps } from '../../dist/kernel/registry.js';

const added = {};
for (const path of process.argv.slice(2)) {
  const before = new Set(implementedOps());
  await import(pathToFileURL(path));
  const names = implementedOps().filter((name) => !before.has(name));
  added[path] = Object.fromEntries(names.map((name) => [name, computes(name)]));
}
console.log(JSON.stringify(added));
