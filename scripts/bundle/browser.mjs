// The bundle for browsers, in dist/browser/. It imports nothing else, so a page needs no import map.
import { build } from 'esbuild';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { minify } from 'oxc-minify';
import { browserTables } from './browser-tables.mjs';
import { browserVariants } from './browser-variants.mjs';
import { PUBLIC_ENTRIES, WORKER_ENTRIES } from './entries.mjs';
import { writeNotices } from './notices.mjs';

const OUTPUT = 'dist/browser';

/** A second minifier takes off another 3%. */
async function writeSmaller({ path, text }) {
  const { code, errors } = await minify(path, text, { module: true, compress: { target: 'es2022' } });
  if (errors.length) throw new Error(`${path}: ${errors[0].message}`);
  writeFileSync(path, code);
}

export async function bundleForBrowsers() {
  rmSync(OUTPUT, { recursive: true, force: true });
  const { metafile, outputFiles } = await build({
    entryPoints: { ...PUBLIC_ENTRIES, ...WORKER_ENTRIES },
    outdir: OUTPUT,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'browser',
    target: 'es2022',
    minify: true,
    // Libraries look for Node, and some bundlers would answer with a polyfill.
    define: { process: 'undefined' },
    legalComments: 'none',
    plugins: [browserTables, browserVariants],
    write: false,
    metafile: true,
    logLevel: 'warning',
  });
  mkdirSync(OUTPUT);
  await Promise.all(outputFiles.map(writeSmaller));
  writeNotices(OUTPUT, metafile);
  return metafile;
}
