import type { KernelCode, Target } from '../ir.js';

/** A kernel that is not written for one nest, but takes its sizes as arguments. Each tile does an equal piece. */
export interface Routine {
  /** Equal where the code is. */
  readonly name: string;
  write(target: Target): KernelCode;
  /** Those after the addresses of its buffers. */
  readonly args: readonly number[];
  readonly tiles: number;
}
