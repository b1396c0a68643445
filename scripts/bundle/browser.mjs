// The bundle for browsers, in dist/browser/. It imports nothing else, so a page needs no import map.
import { build } from 'esbuild';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { minify } from 'oxc-minify';
import { browserTables } from './browser-tables.mjs';
import { browserVariants } from './browser-variants.mjs';
import { PUBLIC_ENTRIES, WORKER_ENTRIES } from './entries.mjs';
import { innerNames } from './inner-names.mjs';
import { writeNotices } from './notices.mjs';

const OUTPUT = 'dist/browser';
const { worker: POOL_WORKER, ...ENTRIES } = { ...PUBLIC_ENTRIES, ...WORKER_ENTRIES };

/** A second minifier takes off another 3%. */
async function writeSmaller({ path, text }) {
  const { code, errors } = await minify(path, text, { module: true, compress: { target: 'es2022' } });
  if (errors.length) throw new Error(`${path}: ${errors[0].message}`);
  writeFileSync(path, code);
}

/**
 * esbuild makes a chunk for each set of entries that share code, and each chunk costs lists of names and a fresh start
 * of gzip. With the main entry imported by the others, they share one.
 */
const oneSharedChunk = {
  name: 'one-shared-chunk',
  setup(build) {
    const importers = Object.keys(ENTRIES).flatMap((name) => (name === 'index' ? [] : resolve(ENTRIES[name])));
    build.onLoad({ filter: /dist.*\.js$/ }, ({ path }) => {
      if (!importers.includes(path)) return undefined;
      return { contents: `import ${JSON.stringify(resolve(ENTRIES.index))};\n${readFileSync(path, 'utf8')}` };
    });
  },
};

/** The indexing that compile.mjs writes is for Node's start-up, and is several kilobytes to download. */
const fromSource = {
  name: 'from-source',
  setup(build) {
    build.onLoad({ filter: /\.js$/ }, ({ path }) => {
      const name = relative('dist', path);
      if (name.startsWith('..')) return undefined;
      return { contents: readFileSync(join('src', name.replace(/\.js$/, '.ts'))), loader: 'ts' };
    });
  },
};

/** Checkpoints are written uncompressed, but esbuild cannot drop what a CommonJS library exports and nothing uses. */
const withoutSnappyCompressor = {
  name: 'without-snappy-compressor',
  setup(build) {
    build.onLoad({ filter: /snappy_compressor\.js$/ }, () => ({ contents: '' }));
  },
};

const bundle = (entryPoints) =>
  build({
    entryPoints,
    outdir: OUTPUT,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'browser',
    target: 'es2022',
    minify: true,
    mangleProps: innerNames(),
    // Libraries look for Node, and some bundlers would answer with a polyfill.
    define: { process: 'undefined' },
    legalComments: 'none',
    plugins: [oneSharedChunk, browserTables, browserVariants, withoutSnappyCompressor, fromSource],
    write: false,
    metafile: true,
    logLevel: 'warning',
  });

export async function bundleForBrowsers() {
  rmSync(OUTPUT, { recursive: true, force: true });
  // The pool's small worker shares no code with the rest, which starts workers: Vite refuses two that lead to each other.
  const [main, pool] = await Promise.all([bundle(ENTRIES), bundle({ worker: POOL_WORKER })]);
  mkdirSync(OUTPUT);
  await Promise.all([...main.outputFiles, ...pool.outputFiles].map(writeSmaller));
  writeNotices(OUTPUT, { inputs: { ...main.metafile.inputs, ...pool.metafile.inputs } });
}
