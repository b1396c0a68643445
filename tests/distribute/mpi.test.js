// Groups without MPI: a process alone, and threads over a stand-in. tests/system/mpi runs the same over Open MPI.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import * as tf from '../../dist/index.js';
import { launchedRanks, mpiLibraries } from '../../dist/platform/launcher.js';
import { batches, Checkpoints, SGD } from '../../dist/train.js';
import { scratch } from '../support/model-files.js';
import { runScenarios } from '../support/mpi/scenarios.js';
import { runScript } from '../support/run-script.js';
import { assertFails } from '../support/status.js';

async function runRanks(size, env = {}) {
  const [slotBytes, library] = [1 << 18, '/opt/mpi/lib/libmpi.so.40'];
  const job = { size, slotBytes, library, folder: scratch(), memory: new SharedArrayBuffer(64 + 2 * size * slotBytes) };
  const settings = { MILLRACE_BACKEND: 'wasm', MILLRACE_THREADS: '1' };
  const options = { env: { ...settings, OMPI_COMM_WORLD_SIZE: size, OMPI_LIBDIR_LOC: '/opt/mpi/lib', ...env } };
  const script = new URL('../support/mpi/fake-rank.js', import.meta.url);
  const ranks = Array.from(
    { length: size },
    (_, rank) => new Worker(script, { ...options, workerData: { ...job, rank } }),
  );
  try {
    const ends = await Promise.all(ranks.map((rank) => Promise.all([once(rank, 'message'), once(rank, 'exit')])));
    return ends.map(([[message]]) => message);
  } finally {
    await Promise.all(ranks.map((rank) => rank.terminate()));
  }
}

test('a process that no launcher started is a group of one', async () => {
  assert.equal(await runScenarios(scratch()), 'rank 0 of 1 passed');
});

test('two ranks reduce, broadcast, train, save and disagree', async () => {
  assert.deepEqual(await runRanks(2), ['rank 0 of 2 passed', 'rank 1 of 2 passed']);
});

test('a rank that finds itself alone in a job of several fails', async () => {
  const message = /4 ranks were started, but Open MPI finds 1/;
  await assert.rejects(runRanks(1, { OMPI_COMM_WORLD_SIZE: 4 }), { code: 'FAILED_PRECONDITION', message });
});

test('a rank that cannot load the library fails', { skip: process.platform !== 'linux' }, () => {
  const env = { OMPI_COMM_WORLD_SIZE: '2', MILLRACE_MPI_LIBRARY: '/absent/libmpi.so' };
  const { stderr } = runScript("await (await import('millrace/distribute')).joinMpi()", { env });
  assert.match(stderr, /cannot load Open MPI's library: \/absent\/libmpi.so.*Set MILLRACE_MPI_LIBRARY[^]*UNAVAILABLE/);
});

test('launchers are known by their variables', () => {
  const cases = [
    {},
    { OMPI_COMM_WORLD_SIZE: '3' },
    { PMI_SIZE: '2' },
    { SLURM_STEP_NUM_TASKS: '4' },
    { PMIX_RANK: '0' },
  ];
  assert.deepEqual(cases.map(launchedRanks), [1, 3, 2, 4, undefined]);
  assert.deepEqual(mpiLibraries({ OMPI_LIBDIR_LOC: '/a' }), ['/a/libmpi.so.40', 'libmpi.so.40', 'libmpi.so']);
});

test('a group that was not awaited is refused', () => {
  const [group, weight] = [Promise.resolve(), new tf.Variable(1)];
  for (const action of [
    () => new SGD([weight], { group }),
    () => batches({ x: [1] }, { size: 1, group }),
    () => new Checkpoints(scratch(), { weight }, { group }),
  ])
    assertFails(action, 'INVALID_ARGUMENT', /group must be what 'await joinMpi\(\)' gives/);
});
