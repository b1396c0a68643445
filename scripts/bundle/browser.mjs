// The bundle for browsers, in dist/browser/. It imports nothing else, so a page needs no import map.
import { build } from 'esbuild';
import { rmSync } from 'node:fs';
import { browserVariants } from './browser-variants.mjs';
import { PUBLIC_ENTRIES, WORKER_ENTRIES } from './entries.mjs';
import { writeNotices } from './notices.mjs';

const OUTPUT = 'dist/browser';

export async function bundleForBrowsers() {
  rmSync(OUTPUT, { recursive: true, force: true });
  const { metafile } = await build({
    entryPoints: { ...PUBLIC_ENTRIES, ...WORKER_ENTRIES },
    outdir: OUTPUT,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'browser',
    target: 'es2022',
    minify: true,
    legalComments: 'none',
    plugins: [browserVariants],
    metafile: true,
    logLevel: 'warning',
  });
  writeNotices(OUTPUT, metafile);
  return metafile;
}
