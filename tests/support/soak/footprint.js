// What a process holds, once the collector has taken all that it can. It needs Linux and --expose-gc.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { defaultBackend } from '../../../dist/codegen/backends.js';

/** What one finalizer lets go of may have a finalizer of its own. */
const COLLECTIONS = 3;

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
  for (let i = 0; i < COLLECTIONS; i++) {
    await setTimeout(1);
    globalThis.gc();
  }
  await setTimeout(1);
}

export async function footprint() {
  await collect();
  const { heapUsed: heap, external, rss } = process.memoryUsage();
  graphs = graphs.filter((graph) => graph.deref());
  return {
    heap,
    external,
    rss,
    descriptors: readdirSync('/proc/self/fd').length,
    mappings: readFileSync('/proc/self/maps', 'utf8').split('\n').length,
    threads: readdirSync('/proc/self/task').length,
    blocks: alive.allocate,
    kernels: alive.compile,
    graphs: graphs.length,
  };
}
