// Keeps code out of the bundle for Node until it is used: parsing it all is much of a start.
//
// Each family of ops, and each of `PARTS`, becomes a CommonJS file, which Node can load synchronously and bundlers can
// follow. It exports one function, whose parameters are what it imports from the rest of the package. A stub that makes
// those imports takes its place in the bundle. A family's stub names its ops; a part's passes calls on.
import { build, transform } from 'esbuild';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** What an import does not need, by the modules that lead to it. These may export only functions, numbers and strings. */
const PARTS = {
  protobuf: ['proto/codec', 'proto/footprint'],
  codecs: [
    'formats/inflate',
    'formats/zip-writer',
    'formats/image/decode',
    'formats/image/png',
    'formats/image/jpeg/decode',
  ],
  arm: ['codegen/arm/backend'],
  wasm: ['codegen/wasm/backend'],
  export: ['model/export', 'model/save'],
  download: ['model/remote-model'],
  remote: ['distribute/remote/session'],
  'graph-tools': ['graph/diff', 'graph/import', 'autodiff/loops'],
  files: ['formats/checkpoint/v1', 'formats/checkpoint/v2-writer', 'formats/wav'],
  loops: [
    'codegen/fast-loops/copies',
    'codegen/fast-loops/greatest',
    'codegen/fast-loops/products',
    'codegen/fast-loops/segment-sums',
    'codegen/fast-loops/spectra',
    'codegen/fast-loops/substitution',
  ],
  maps: ['compiler/fast-loops/maps'],
  factorizations: ['compiler/fast-loops/factorizations'],
};

const ALL_OPS = 'dist/ops/index.js';
const LOADERS = './deferred.cjs';
const MARK = 'shared:';
const SHARED_IMPORT = new RegExp(`import\\s*(?:([^"';]+?)\\s*from\\s*)?"${MARK}([^"]+)";`, 'g');

const inputOf = (path) => relative('.', path).replaceAll(sep, '/');

/** The families and parts, each with the modules that nothing else needs; and where each import leads. */
async function survey(options) {
  const { inputs } = (await build({ ...options, splitting: true, write: false })).metafile;
  const importsOf = (input) => inputs[input].imports.filter(({ external }) => !external).map(({ path }) => path);
  const families = importsOf(ALL_OPS).map((root) => ({ name: `ops-${basename(dirname(root))}`, roots: [root] }));
  const parts = Object.entries(PARTS).map(([name, paths]) => ({ name, roots: paths.map((path) => `dist/${path}.js`) }));
  const units = [...families, ...parts];
  const stubbed = new Set(units.flatMap(({ roots }) => roots));
  const reachedFrom = (roots) => {
    const reached = new Set(roots);
    for (const input of reached) for (const path of importsOf(input)) if (!stubbed.has(path)) reached.add(path);
    return reached;
  };
  const reaches = [...units.map(({ roots }) => roots), Object.values(options.entryPoints)].map(reachedFrom);
  // Each unit has its own copy of a library: one that is split between files cannot be cut down to what is used.
  const isPrivate = (input) =>
    input.includes('node_modules/') || reaches.filter((reach) => reach.has(input)).length === 1;
  units.forEach((unit, i) => (unit.own = new Set([...reaches[i]].filter(isPrivate))));
  return { inputs, families, parts };
}

/** Writes a unit's file. Gives the imports that its stub must make, and an expression for the exports of its roots. */
async function writeUnit({ name, roots, own }, inputs, options) {
  const leaveShared = (bundler) =>
    bundler.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
      if (kind !== 'import-statement' || importer === '<stdin>') return undefined;
      const found = inputs[inputOf(importer)].imports.find((edge) => (edge.original ?? edge.path) === path);
      if (own.has(found.path)) return undefined;
      return { path: MARK + (found.external ? path : resolve(found.path)), external: true };
    });
  const contents = roots.map((root, i) => `import * as $${i} from './${root}'; $roots.push($${i});`).join('');
  const { outputFiles } = await build({
    ...options,
    entryPoints: undefined,
    stdin: { contents, resolveDir: '.' },
    plugins: [{ name: 'leave-shared', setup: leaveShared }],
    // Wrapping the lines could break a path.
    lineLimit: 0,
    write: false,
  });
  const { text } = outputFiles[0];
  const imports = [...text.matchAll(SHARED_IMPORT)];
  const names = imports.flatMap(([, clause = '']) => clause.match(/[\w$]+(?=\s*(?:[,}]|$))/g) ?? []);
  // The engine compiles a function in parentheses at once, where it would otherwise parse it twice.
  const source = `'use strict';module.exports=(function(${names}){const $roots=[];${text.replace(SHARED_IMPORT, '')};return $roots})`;
  const { code } = await transform(source, {
    target: options.target,
    minifyWhitespace: true,
    lineLimit: options.lineLimit,
  });
  writeFileSync(join(options.outdir, `${name}.cjs`), code);
  return {
    imports: [...imports.map(([statement]) => statement.replace(MARK, '')), `import $loaders from '${LOADERS}';`].join(
      '\n',
    ),
    load: `$loaders['${name}']()(${names})`,
  };
}

/** Exports that stand for those of `root`, which the expression `loaded` gives. */
async function forwardingExports(root, loaded) {
  const exports = Object.entries(await import(pathToFileURL(resolve(root))));
  return exports.map(([name, value]) => {
    if (['number', 'string'].includes(typeof value)) return `export const ${name} = ${JSON.stringify(value)};`;
    if (typeof value !== 'function' || /^class\b/.test(value)) throw new Error(`${root}: ${name} cannot be deferred`);
    return `export function ${name}(...args) { return ${loaded}.${name}(...args); }`;
  });
}

/** Writes the files beside the bundle that `options` describe. Gives its plug-in, and every module that is read. */
export async function deferredCode(options) {
  const { inputs, families, parts } = await survey(options);
  const lister = fileURLToPath(new URL('list-family-ops.mjs', import.meta.url));
  const opsOf = JSON.parse(execFileSync(process.execPath, [lister, ...families.flatMap(({ roots }) => roots)]));
  const stubs = new Map();
  mkdirSync(options.outdir, { recursive: true });
  for (const family of families) {
    const { imports, load } = await writeUnit(family, inputs, options);
    const [root] = family.roots;
    stubs.set(
      resolve(root),
      `${imports}
       import { deferOps as $deferOps } from '../../kernel/registry.js';
       $deferOps(${JSON.stringify(opsOf[root])}, () => ${load});`,
    );
  }
  for (const part of parts) {
    const { imports, load } = await writeUnit(part, inputs, options);
    for (const [i, root] of part.roots.entries()) {
      // The first root's stub loads the part for all of them.
      const loader = i
        ? `import { $load } from ${JSON.stringify(resolve(part.roots[0]))};`
        : `${imports} var $loaded; export function $load() { return ($loaded ??= ${load}); }`;
      stubs.set(resolve(root), [loader, ...(await forwardingExports(root, `$load()[${i}]`))].join('\n'));
    }
  }
  const loaders = [...families, ...parts].map(({ name }) => `  '${name}': () => require('./${name}.cjs'),\n`);
  writeFileSync(join(options.outdir, LOADERS), `module.exports = {\n${loaders.join('')}};\n`);

  const setup = (bundler) => {
    bundler.onResolve({ filter: /^\.\/deferred\.cjs$/ }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /\.js$/ }, ({ path }) => stubs.get(path) && { contents: stubs.get(path) });
  };
  return { plugin: { name: 'deferred-code', setup }, inputs };
}
