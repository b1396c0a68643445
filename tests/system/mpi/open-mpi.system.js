// Jobs of real processes under Open MPI's mpirun.
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { test } from 'node:test';
import { usableCores } from '../../../dist/platform/cores.js';
import { scratch } from '../../support/model-files.js';
import { mpirun } from '../../support/mpi/mpirun.js';

const JOIN = "import { joinMpi } from 'millrace/distribute'; const group = await joinMpi();";
const runSource = (ranks, source, options) => mpirun(ranks, ['--input-type=module', '--eval', source], options);

function linesOf({ status, stdout, stderr }) {
  assert.equal(status, 0, stderr);
  return stdout.trim().split('\n').sort();
}

for (const size of [2, 3]) {
  test(`${size} ranks reduce, broadcast, train, save and disagree`, () => {
    const source = `import { runScenarios } from './tests/support/mpi/scenarios.js';
      console.log(await runScenarios(${JSON.stringify(scratch())}));`;
    const passed = Array.from({ length: size }, (_, rank) => `rank ${rank} of ${size} passed`);
    assert.deepEqual(linesOf(runSource(size, source)), passed);
  });
}

test('a rank that throws or fails ends the job', () => {
  const endings = [
    ["throw new Error('broken')", /Error: broken/],
    ["try { throw new Error('broken') } finally { group.close() }", /Error: broken|rank 1 has closed its group/],
    ['process.exit(3)', /./],
  ];
  for (const [ending, message] of endings) {
    const { status, stdout, stderr } = runSource(
      2,
      `${JOIN} if (group.rank) { ${ending} } group.allReduce(1); console.log('on');`,
    );
    assert.notEqual(status, 0);
    assert.doesNotMatch(stdout, /^on$/m);
    assert.match(stderr, message);
  }
});

test('a rank that ends early gives the others ABORTED', () => {
  const source = `${JOIN} if (group.rank === 1) process.exit(0);
    try { group.allReduce(1) } catch ({ code, message }) { console.log(code, message) }`;
  const line = "ABORTED MpiExchange: allReduce 'sum' needs every rank, but rank 1 has exited";
  assert.deepEqual(linesOf(runSource(3, source)), [line, line]);
});

test('a rank that ends without joining ends the job', () => {
  const { status, stdout } = runSource(
    2,
    `if (process.env.OMPI_COMM_WORLD_RANK === '1') process.exit(0); ${JOIN} console.log('joined')`,
  );
  assert.notEqual(status, 0);
  assert.doesNotMatch(stdout, /joined/);
});

test('after a rank is killed, the job resumes from its last checkpoint and ends with the same weights', () => {
  const run = (...args) => mpirun(2, ['tests/system/mpi/resumable-job.js', ...args]);
  const [unbroken] = linesOf(run(scratch())).map(JSON.parse);
  const folder = scratch();
  assert.notEqual(run(folder, '17').status, 0);
  const resumed = { first: 10, last: 30, weights: unbroken.weights };
  assert.deepEqual(linesOf(run(folder)).map(JSON.parse), [resumed, resumed]);
});

test('ranks that cannot load the library fail, and do not run alone', () => {
  const env = { MILLRACE_MPI_LIBRARY: 'libc.so.6' };
  const { status, stdout, stderr } = runSource(2, `${JOIN} console.log('joined')`, { env });
  assert.notEqual(status, 0);
  assert.doesNotMatch(stdout, /joined/);
  assert.match(stderr, /libc.so.6 is not Open MPI's/);
});

test('joining harms neither a C heap that cannot grow, nor the code that other threads may be in', () => {
  const line = '2 ranks, 0 bytes lost, patched: []';
  assert.deepEqual(linesOf(mpirun(2, ['tests/system/mpi/careful-join.js'])), [line, line]);
});

test('ranks on one machine share its cores', () => {
  const source = "console.log(String((await import('./dist/platform/settings.js')).settings().threads))";
  const each = String(Math.max(1, usableCores() >> 1));
  assert.deepEqual(linesOf(runSource(2, source, { env: { MILLRACE_THREADS: '' } })), [each, each]);
});

test('the MNIST example runs on two ranks', () => {
  const out = scratch();
  const lines = linesOf(mpirun(2, ['examples/mnist/train.js', '--out', out, '--epochs', '1']));
  const accuracies = lines.flatMap((line) => /^test accuracy ([\d.]+)%/.exec(line)?.[1] ?? []);
  assert.ok(accuracies.length === 1 && accuracies[0] >= 97.5, lines.join('\n'));
  assert.ok(existsSync(`${out}/model/saved_model.pb`));
  assert.equal(readdirSync(`${out}/logs`).length, 1);
});
