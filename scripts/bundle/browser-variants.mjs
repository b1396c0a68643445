// Keeps Node out of the browser's bundle. A module `x.browser.ts` takes the place of the `x.ts` beside it.
import { build } from 'esbuild';
import { existsSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';

/** Modules and folders of dist/ that are left out. Each export throws UNIMPLEMENTED, unless a variant has it. */
const NODE_ONLY = [
  'codegen/arm/',
  'codegen/native/',
  'codegen/x86/',
  'distribute/mpi/',
  'distribute/remote/',
  'platform/code-space.js',
  'platform/disk.js',
  'platform/huge-pages.js',
  'platform/koffi.js',
  'platform/modules.js',
  'platform/native-blocks.js',
  'platform/native.js',
  'platform/ports.js',
  'platform/replace-folder.js',
  'platform/streams.js',
];

export const isNodeOnly = (name) => NODE_ONLY.some((start) => name.startsWith(start));

const nameOf = (path) => relative('dist', path).replaceAll(sep, '/');
const variantOf = (path) => [path.replace(/\.js$/, '.browser.js')].find(existsSync);

async function exportsOf(path) {
  const { metafile } = await build({ entryPoints: [path], format: 'esm', write: false, metafile: true });
  return Object.values(metafile.outputs)[0].exports;
}

async function refusalsFor(path) {
  const variant = variantOf(path);
  const present = variant ? await exportsOf(variant) : [];
  const absent = (await exportsOf(path)).filter((name) => !present.includes(name));
  return [
    `import { unimplemented } from ${JSON.stringify(resolve('dist/core/status.js'))};`,
    variant ? `export * from ${JSON.stringify(variant)};` : '',
    ...absent.map((name) => `export function ${name}() { throw unimplemented('${name} needs Node, not a browser'); }`),
  ].join('\n');
}

export const browserVariants = {
  name: 'browser-variants',
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ path, importer }) => ({
      errors: [{ text: `${nameOf(importer)} imports ${path}: give it a .browser.ts variant, or list it in NODE_ONLY` }],
    }));
    build.onLoad({ filter: /dist.*\.js$/ }, async ({ path }) => {
      if (path.endsWith('.browser.js')) return undefined;
      const resolveDir = dirname(path);
      if (isNodeOnly(nameOf(path))) return { contents: await refusalsFor(path), resolveDir };
      const variant = variantOf(path);
      return variant && { contents: `export * from ${JSON.stringify(variant)};`, resolveDir };
    });
  },
};
