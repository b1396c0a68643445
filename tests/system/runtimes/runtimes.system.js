// The built package on other runtimes, and loaded in other ways. RUNTIMES lists the programs to try, as PATH does.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { after, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { decode } from 'fast-png';
import { availableBackends } from '../../../dist/codegen/backends.js';

const inProject = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const manifest = JSON.parse(readFileSync(inProject('package.json'), 'utf8'));
const root = mkdtempSync(join(tmpdir(), 'millrace-runtimes-'));
after(() => rmSync(root, { recursive: true }));

const given = JSON.stringify({
  model: inProject('examples/digits/model'),
  seven: [...decode(readFileSync(inProject('examples/digits/digit.png'))).data],
});
const IMPORTS = `import * as tf from 'millrace'; import * as train from 'millrace/train'; import probe from './probe.cjs';`;
const RUN = `probe(tf, train, ${given}).then(console.log);`;
const PROGRAMS = {
  'import.mjs': IMPORTS + RUN,
  'require.cjs': `const [tf, train, probe] = ['millrace', 'millrace/train', './probe.cjs'].map((name) => require(name)); ${RUN}`,
  // Two at once, so that each must have threads, memory and code of its own.
  'workers.mjs': `import { Worker } from 'node:worker_threads';
    for (let i = 0; i < 2; i++) new Worker(new URL('./import.mjs', import.meta.url));`,
};

/** A user's project, with the package's files and the dependencies that are named. */
function install(name, dependencies) {
  const folder = join(root, name);
  for (const path of ['package.json', 'dist/bundle', 'dist/platform'])
    cpSync(inProject(path), join(folder, 'node_modules/millrace', path), { recursive: true });
  for (const dependency of Object.keys(dependencies)) {
    const link = join(folder, 'node_modules', dependency);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(inProject(`node_modules/${dependency}`), link);
  }
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies: { millrace: '*' } }));
  cpSync(new URL('probe.cjs', import.meta.url), join(folder, 'probe.cjs'));
  for (const [file, source] of Object.entries(PROGRAMS)) writeFileSync(join(folder, file), source);
  return folder;
}

const full = install('full', { ...manifest.dependencies, ...manifest.optionalDependencies });
const bare = install('bare', manifest.dependencies);
const [NATIVE] = availableBackends();

function bundled(format, folder) {
  const outfile = join(folder, `bundle.${format === 'esm' ? 'mjs' : 'cjs'}`);
  const { warnings } = buildSync({
    entryPoints: [join(full, 'import.mjs')],
    bundle: true,
    platform: 'node',
    format,
    outfile,
  });
  assert.deepEqual(warnings, []);
  return outfile;
}

/** The program must also end by itself, with no thread left to keep it alive. */
async function check(runtime, script, backend, copies = 1) {
  const flags = { deno: ['run', '--allow-all'], bun: ['--no-install'] }[basename(runtime)] ?? [];
  const { stdout, stderr } = await promisify(execFile)(runtime, [...flags, script], {
    env: {
      HOME: root,
      NO_COLOR: '1',
      DENO_NO_UPDATE_CHECK: '1',
      DO_NOT_TRACK: '1',
      MILLRACE_DEBUG: '1',
      MILLRACE_THREADS: '2',
    },
    timeout: 120_000,
  });
  assert.equal(stdout, 'all is well\n'.repeat(copies), stderr);
  assert.match(stderr, new RegExp(`back end ${backend}, threads: 2`));
  assert.doesNotMatch(stderr, /worker thread/);
}

for (const runtime of process.env.RUNTIMES?.split(delimiter) ?? [process.execPath]) {
  describe(runtime, { concurrency: 2 }, () => {
    test('import', () => check(runtime, join(full, 'import.mjs'), NATIVE));
    test('without koffi', () => check(runtime, join(bare, 'import.mjs'), 'wasm'));
    test('require()', () => check(runtime, join(full, 'require.cjs'), NATIVE));
    test("in the user's workers", () => check(runtime, join(full, 'workers.mjs'), NATIVE, 2));
  });
}

describe('bundled by esbuild into one file', { concurrency: 2 }, () => {
  for (const format of ['esm', 'cjs']) {
    test(`${format}, alone`, () => check(process.execPath, bundled(format, join(root, 'alone')), 'wasm'));
    test(`${format}, beside koffi`, () => check(process.execPath, bundled(format, full), NATIVE));
  }
});
