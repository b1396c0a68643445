// What a process holds, once the collector has taken all that it can. It needs Linux and --expose-gc.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { getHeapCodeStatistics } from 'node:v8';
import { defaultBackend } from '../../../dist/codegen/backends.js';

/** Each registry of finalizers has a turn of its own, and what one lets go of may wait for another collection. */
const FINALIZER_TURNS = 10;
const MAX_COLLECTIONS = 20;

// Blocks and kernels are counted, since small ones would hide in the resident set's noise.
const backend = defaultBackend();
const alive = { allocate: 0, compile: 0 };
for (const method of Object.keys(alive)) {
  const make = backend[method];
  backend[method] = (argument) => {
    const made = make(argument);
    const free = made.free.bind(made);
    alive[method]++;
    return Object.assign(made, { free: () => (alive[method]--, free()) });
  };
}

let graphs = [];

/** Counts a graph in for as long as anything refers to it. */
export const watchGraph = (graph) => void graphs.push(new WeakRef(graph));

export async function collect() {
  await setTimeout(1);
  globalThis.gc();
  for (let turn = 0; turn < FINALIZER_TURNS; turn++) await setTimeout(1);
}

function count() {
  graphs = graphs.filter((graph) => graph.deref());
  return {
    descriptors: readdirSync('/proc/self/fd').length,
    threads: readdirSync('/proc/self/task').length,
    blocks: alive.allocate,
    kernels: alive.compile,
    graphs: graphs.length,
  };
}

/** It collects until the counts stand still, and for some time longer while they are above those of `hoped`. */
export async function footprint(hoped = { graphs: 0 }) {
  let counts = {};
  for (let round = 0; round < MAX_COLLECTIONS; round++) {
    await collect();
    const last = counts;
    counts = count();
    if (Object.entries(counts).every(([name, value]) => value === last[name] && !(value > hoped[name]))) break;
  }
  const { heapUsed, external, rss } = process.memoryUsage();
  // The engine goes on optimizing the same functions for thousands of cycles.
  const code = getHeapCodeStatistics();
  const heap = heapUsed - code.code_and_metadata_size - code.bytecode_and_metadata_size;
  return { heap, external, rss, mappings: readFileSync('/proc/self/maps', 'utf8').split('\n').length, ...counts };
}
