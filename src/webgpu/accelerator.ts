import type { Accelerator } from '../compiler/program/accelerator.js';
import { Gate } from '../core/task.js';
import { GpuProgram, type CheckListener } from './program.js';
import type { Gpu } from './storage.js';
import type { Weights } from './weights.js';

/** What the compiler builds its programs with. Queueing one takes a single turn, so runs need not take turns. */
export const acceleratorOf = (gpu: Gpu, weights: Weights, onCheck: CheckListener): Accelerator => ({
  gates: { arenas: new Gate(Infinity), variables: new Gate(Infinity) },
  programOf: (blueprint) => new GpuProgram(gpu, weights, blueprint, onCheck),
});
