import type { FunctionResolver, Optimizer } from '../runtime/body-call.js';

/** The optimizer of one session; undefined on the plain back end. */
export function createOptimizer(_resolve: FunctionResolver): Optimizer | undefined {
  return undefined;
}
