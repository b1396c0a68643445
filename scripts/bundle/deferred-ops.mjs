// Keeps each family of ops out of the bundle for Node until one of its ops is used: parsing them all is much of a start.
//
// A family becomes a CommonJS file, which Node can load synchronously and bundlers can follow. It exports one function,
// whose parameters are what the family imports from the rest of the package. A stub that makes those imports, and
// names the family's ops, takes its place in the bundle.
import { build, transform } from 'esbuild';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const ALL_OPS = 'dist/ops/index.js';
const MARK = 'shared:';
const SHARED_IMPORT = new RegExp(`import\\s*(?:([^"';]+?)\\s*from\\s*)?"${MARK}([^"]+)";`, 'g');

const familyOf = (root) => basename(dirname(root));
const inputOf = (path) => relative('.', path).replaceAll(sep, '/');

/** For the root of each family, the modules that nothing else needs; and where each import leads. */
async function survey(options) {
  const { inputs } = (await build({ ...options, splitting: true, write: false })).metafile;
  const importsOf = (input) => inputs[input].imports.filter(({ external }) => !external).map(({ path }) => path);
  const reachedFrom = (roots) => {
    const reached = new Set(roots);
    for (const input of reached) if (input !== ALL_OPS) importsOf(input).forEach((path) => reached.add(path));
    return reached;
  };
  const roots = importsOf(ALL_OPS);
  const reaches = [...roots.map((root) => reachedFrom([root])), reachedFrom(Object.values(options.entryPoints))];
  const isPrivate = (input) => reaches.filter((reach) => reach.has(input)).length === 1;
  return { inputs, families: roots.map((root, i) => ({ root, own: new Set([...reaches[i]].filter(isPrivate)) })) };
}

/** Gives a family's code, its imports from the rest of the package, and the names that those declare. */
async function bundleFamily({ root, own }, inputs, options) {
  const leaveShared = (bundler) =>
    bundler.onResolve({ filter: /./ }, ({ path, importer, kind }) => {
      if (kind !== 'import-statement') return undefined;
      const found = inputs[inputOf(importer)].imports.find((edge) => (edge.original ?? edge.path) === path);
      if (own.has(found.path)) return undefined;
      return { path: MARK + (found.external ? path : resolve(found.path)), external: true };
    });
  const plugins = [{ name: 'leave-shared', setup: leaveShared }];
  // Wrapping the lines could break a path.
  const { outputFiles } = await build({ ...options, entryPoints: [root], plugins, lineLimit: 0, write: false });
  const { text } = outputFiles[0];
  const imports = [...text.matchAll(SHARED_IMPORT)];
  return {
    code: text.replace(SHARED_IMPORT, ''),
    imports: imports.map(([statement]) => statement.replace(MARK, '')),
    names: imports.flatMap(([, clause = '']) => clause.match(/[\w$]+(?=\s*(?:[,}]|$))/g) ?? []),
  };
}

/** Writes the families beside the bundle that `options` describe. Gives its plug-in, and every module that is read. */
export async function deferredOps(options) {
  const { inputs, families } = await survey(options);
  const lister = fileURLToPath(new URL('list-family-ops.mjs', import.meta.url));
  const opsOf = JSON.parse(execFileSync(process.execPath, [lister, ...families.map(({ root }) => root)]));
  const stubs = new Map();
  mkdirSync(options.outdir, { recursive: true });
  for (const family of families) {
    const name = familyOf(family.root);
    const { code, imports, names } = await bundleFamily(family, inputs, options);
    const source = `'use strict';module.exports=(${names})=>{${code}}`;
    const wrapped = await transform(source, {
      target: options.target,
      minifyWhitespace: true,
      lineLimit: options.lineLimit,
    });
    writeFileSync(join(options.outdir, `ops-${name}.cjs`), wrapped.code);
    stubs.set(
      resolve(family.root),
      `${imports.join('\n')}
       import { deferOps as $deferOps } from '../../kernel/registry.js';
       import $families from './ops.cjs';
       $deferOps(${JSON.stringify(opsOf[family.root])}, () => $families.${name}()(${names}));`,
    );
  }
  const loaders = families.map(({ root }) => `  ${familyOf(root)}: () => require('./ops-${familyOf(root)}.cjs'),\n`);
  writeFileSync(join(options.outdir, 'ops.cjs'), `module.exports = {\n${loaders.join('')}};\n`);

  const setup = (bundler) => {
    bundler.onResolve({ filter: /^\.\/ops\.cjs$/ }, ({ path }) => ({ path, external: true }));
    bundler.onLoad({ filter: /index\.js$/ }, ({ path }) => stubs.get(path) && { contents: stubs.get(path) });
  };
  return { plugin: { name: 'deferred-ops', setup }, inputs };
}
