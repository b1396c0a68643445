// A worker thread as a rank. In koffi's place it has a libmpi whose ranks meet in shared memory.
import { createRequire } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';

const { rank, size, memory, slotBytes, library, folder } = workerData;
/** How many calls each rank has begun. None can be two ahead of another, so two slots for each take turns. */
const begun = new Int32Array(memory, 0, size);
const slotOf = (owner, call) => new Uint8Array(memory, 64 + (2 * owner + (call % 2)) * slotBytes, slotBytes);
const bytesOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
let sent = 0;

function post(array) {
  slotOf(rank, begun[rank] + 1).set(bytesOf(array));
  sent = array.byteLength;
  Atomics.add(begun, rank, 1);
  Atomics.notify(begun, rank);
}

/** What each rank posted. */
function collect() {
  return Array.from(begun, (_, other) => {
    while (Atomics.wait(begun, other, begun[rank] - 1) !== 'not-equal');
    return slotOf(other, begun[rank]).slice(0, sent);
  });
}

const gatherInto = (all) => collect().forEach((part, other) => bytesOf(all).set(part, other * sent));
let gathering;

const functions = {
  dlopen: (path) => Number(path === library),
  dlerror: () => 'no such file',
  dlsym: () => 1,
  MPI_Comm_rank: (_, result) => void (result[0] = rank),
  MPI_Comm_size: (_, result) => void (result[0] = size),
  MPI_Iallgather(_, __, ___, all, count) {
    gathering = all;
    post(bytesOf(all).subarray(rank * count, (rank + 1) * count));
  },
  MPI_Test(_, done) {
    gatherInto(gathering);
    done[0] = 1;
  },
  MPI_Allgather(own, _, __, all) {
    post(own);
    gatherInto(all);
  },
  MPI_Allreduce(_, values) {
    post(values);
    const parts = collect().map(({ buffer }) => new values.constructor(buffer));
    values.set(values.map((_, i) => parts.reduce((sum, part) => sum + part[i], 0)));
  },
  MPI_Bcast(bytes, _, __, root) {
    post(bytes);
    bytes.set(collect()[root]);
  },
};

const require = createRequire(import.meta.url);
const func = (definition) => functions[/(\w+)\(/.exec(definition)[1]] ?? (() => 0);
require.cache[require.resolve('koffi')] = {
  loaded: true,
  exports: { load: () => ({ func }), address: (array) => array },
};

const { runScenarios } = await import('./scenarios.js');
parentPort.postMessage(await runScenarios(folder));
