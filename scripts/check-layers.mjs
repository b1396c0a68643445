// Fails when a folder of src/ imports from its own row or one below it, or uses Node outside its two homes.
import { readFileSync, readdirSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const ROWS = [
  ['core'],
  ['proto'],
  ['platform'],
  ['formats', 'numerics'],
  ['codegen'],
  ['kernel'],
  ['graph'],
  ['ops'],
  ['runtime', 'autodiff'],
  ['compiler'],
  ['session', 'eager'],
  ['model', 'webgpu'],
  ['distribute'],
  ['train'],
  ['entry points'],
  ['cli'],
];
const MAY_USE_NODE = ['platform', 'cli'];

const layerOf = (file) => (file.includes(sep) ? file.split(sep)[0] : 'entry points');
const rowOf = (layer) => ROWS.findIndex((row) => row.includes(layer));

function faultsOf(root, file) {
  const layer = layerOf(file);
  if (rowOf(layer) < 0) return [`${file}: ${layer}/ is not a layer`];
  const { importedFiles } = ts.preProcessFile(readFileSync(join(root, file), 'utf8'));
  return importedFiles.flatMap(({ fileName }) => {
    if (isBuiltin(fileName) && !MAY_USE_NODE.includes(layer)) return [`${file}: ${fileName} belongs in platform/`];
    if (!fileName.startsWith('.')) return [];
    const imported = layerOf(join(dirname(file), fileName));
    const isAbove = rowOf(imported) >= 0 && rowOf(imported) < rowOf(layer);
    return imported === layer || isAbove ? [] : [`${file}: ${layer} may not import ${imported}`];
  });
}

const root = process.argv[2] ?? fileURLToPath(new URL('../src', import.meta.url));
const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.ts'));
const faults = files.flatMap((file) => faultsOf(root, file));
console.log(faults.length ? faults.join('\n') : `Imports go one way in ${files.length} files.`);
process.exitCode = faults.length ? 1 : 0;
