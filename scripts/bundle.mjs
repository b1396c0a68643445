// Bundles the compiled modules of dist/ into the few files that users import, in dist/bundle/.
import { build } from 'esbuild';
import { chmodSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const OUTPUT = 'dist/bundle';
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const manifest = readJson('package.json');

const entries = Object.values(manifest.exports).map((entry) => basename(entry.default, '.js'));
rmSync(OUTPUT, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    ...Object.fromEntries(entries.map((name) => [name, `dist/${name}.js`])),
    cli: 'dist/cli/main.js',
    worker: 'dist/codegen/worker.js',
  },
  outdir: OUTPUT,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Names are kept, for stack traces and profiles.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 500,
  legalComments: 'none',
  // What every start needs is bundled. What is loaded on demand stays a dependency.
  external: ['#re2', ...Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })],
  metafile: true,
  logLevel: 'warning',
});
chmodSync(join(OUTPUT, 'cli.js'), 0o755);

const borrowed = Object.keys(metafile.inputs).filter((path) => path.includes('node_modules/'));
const folders = new Set(borrowed.map((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)[0]));
const licences = [...folders].map((folder) => {
  const { name, version, license } = readJson(join(folder, 'package.json'));
  const texts = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  );
});
const headers = new Set(
  borrowed.flatMap((path) => /^\/\/ Copyright.*\n(\/\/.*\n)*/.exec(readFileSync(path, 'utf8'))?.[0] ?? []),
);
writeFileSync(
  join(OUTPUT, 'NOTICES.txt'),
  ['These files include the following packages.', ...licences, ...headers].join('\n\n'),
);
