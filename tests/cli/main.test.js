import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { fixture, scratch, scratchFile } from '../support/model-files.js';

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const millrace = (...args) =>
  spawnSync(process.execPath, [inProject('dist/bundle/cli.js'), ...args], { encoding: 'utf8', timeout: 60_000 });

test('a failure is one line, exits 2 and leaves no output', () => {
  const folder = scratch();
  const { status, stdout, stderr } = millrace(
    'run',
    fixture('tf1'),
    '--tags',
    'train,gpu',
    '--output',
    join(folder, 'out.npz'),
  );
  assert.deepEqual([status, stdout, readdirSync(folder)], [2, '', []]);
  assert.equal(
    stderr,
    "millrace: input 'x' is missing; signature 'score' takes { x: float32 [?, 3] } [INVALID_ARGUMENT]\n",
  );
});

test('a bad option exits 2, and a difference 1', () => {
  const arrays = [fixture('arrays/x.npz'), fixture('arrays/zip64.npz')];
  assert.equal(millrace('diff', ...arrays, '--rtol', 'much').status, 2);
  assert.equal(millrace('diff', ...arrays).status, 1);
});

test('with the printed types, a wrong name or dtype does not compile', () => {
  const { status, stdout } = millrace('types', fixture('tf2'));
  assert.equal(status, 0);
  const program = `${stdout}
    import { loadSavedModel, zeros } from 'millrace';
    export async function use(): Promise<unknown> {
      const { signatures } = await loadSavedModel<Signatures>('model');
      const ids: BigInt64Array = signatures.lookup({ words: ['oak'] }).ids.data();
      const spare: Float32Array = (await signatures.weights.runAsync()).spare.data();
      // @ts-expect-error
      signatures.lookup({ word: ['oak'] });
      // @ts-expect-error
      signatures.lookup();
      // @ts-expect-error
      signatures.serving_default({ x: zeros([1, 3], { dtype: 'int32' }) });
      // @ts-expect-error
      signatures.add({ by: 1 }).total;
      return [ids, spare, (await loadSavedModel('model')).signatures.any({ x: 1 }).y];
    }`;
  const options = {
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2022.d.ts', 'lib.esnext.disposable.d.ts'],
    types: [],
    paths: { millrace: [inProject('dist/index.d.ts')] },
  };
  const errors = ts.getPreEmitDiagnostics(ts.createProgram([scratchFile('use.mts', program)], options));
  assert.deepEqual(
    errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  );
});
