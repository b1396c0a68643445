// From a nest to the kernels that run it.
import type { KernelCode, Target } from '../ir.js';
import { chooseBlocks } from './blocking.js';
import { emitNest } from './emit.js';
import { coalesced, type Nest, type Schedule } from './nest.js';
import { packFactors, type Packing } from './packing.js';
import { weightsOf, type Weights } from './prefetching.js';
import { chooseTiles } from './tiling.js';
import { vectorize, type VectorizedNest } from './vectorize.js';

export interface GeneratedKernel {
  readonly code: KernelCode;
  readonly schedule: Schedule;
  readonly tiles: number;
  readonly weights?: Weights;
}

/** Chooses the order of a nest's loops, and which of its factors are to be packed before it runs. */
export function arrangeNest(nest: Nest, target: Target): { packed: VectorizedNest; packings: Packing[] } {
  return packFactors(vectorize(coalesced(nest), target), target);
}

export function generateKernel(vectorized: VectorizedNest, target: Target, threads: number): GeneratedKernel {
  const { nest, vectorAxis } = vectorized;
  const blocking = chooseBlocks(vectorized, target);
  const schedule = { vectorAxis, ...blocking, ...chooseTiles(vectorized, blocking, target, threads) };
  return {
    code: emitNest(nest, schedule, target),
    schedule,
    tiles: schedule.tiles,
    weights: weightsOf(nest, schedule, threads),
  };
}
