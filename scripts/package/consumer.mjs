// What must work in a project that has the package installed.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { inProject, npm, run } from './commands.mjs';

const { exports } = JSON.parse(readFileSync(inProject('package.json'), 'utf8'));
const APP = readFileSync(inProject('scripts/package/app.ts'), 'utf8');

const STRICT = {
  strict: true,
  exactOptionalPropertyTypes: true,
  noUncheckedIndexedAccess: true,
  verbatimModuleSyntax: true,
  skipLibCheck: false,
  // TypeScript's own files alone.
  skipDefaultLibCheck: true,
  declaration: true,
  noEmit: true,
  target: 'es2022',
};

/** A server has Node's types and no DOM, and a page the reverse. */
const SETTINGS = {
  nodenext: { module: 'nodenext', lib: ['es2022'], types: ['node'], typeRoots: [inProject('node_modules/@types')] },
  bundler: { module: 'esnext', moduleResolution: 'bundler', lib: ['es2022', 'dom'], types: [] },
};

const hasAvx2 = () => process.platform === 'linux' && /\bavx2\b/.test(readFileSync('/proc/cpuinfo', 'utf8'));

function checkNotices(project) {
  for (const bundle of ['bundle', 'browser']) {
    const notices = readFileSync(join(project, 'node_modules/millrace/dist', bundle, 'NOTICES.txt'), 'utf8');
    assert.match(notices, /^fflate \d[^]*Permission is hereby granted/m);
  }
}

export function checkRuns(project, { hasKoffi }) {
  checkNotices(project);
  cpSync(inProject('examples/digits'), join(project, 'digits'), { recursive: true });
  writeFileSync(join(project, 'app.js'), transformSync(APP, { loader: 'ts', target: 'node20' }).code);
  // A back end that is asked for and does not work is an error, where the default would quietly take a slower one.
  const backend = hasKoffi && hasAvx2() ? 'avx2' : 'wasm';
  writeFileSync(join(project, 'settings.env'), `MILLRACE_BACKEND=${backend}`);
  const answers = JSON.parse(run(project, process.execPath, '--env-file=settings.env', 'app.js'));
  assert.deepEqual(answers, { digit: 7, twice: [2, 4], learns: true });

  const millrace = (...args) => npm(project, 'exec', '--no', '--', 'millrace', ...args);
  millrace('run', 'digits/model', '--input', 'pixels=digits/digit.png', '--output', 'out.json');
  const { probabilities } = JSON.parse(readFileSync(join(project, 'out.json'), 'utf8'));
  assert.ok(probabilities[0][7] > 0.99);

  console.log(`  the library, on ${backend}, and the command read the digit`);
}

export function checkTypes(project) {
  for (const entry of Object.keys(exports))
    assert.ok(APP.includes(`'millrace${entry.slice(1)}'`), `app.ts does not import ${entry}`);
  writeFileSync(join(project, 'app.ts'), APP);
  for (const [name, settings] of Object.entries(SETTINGS)) {
    const config = { compilerOptions: { ...STRICT, ...settings }, files: ['app.ts'] };
    writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(config));
    run(project, process.execPath, inProject('node_modules/typescript/bin/tsc'));
    console.log(`  a strict consumer compiles, with ${name} resolution`);
  }
}
