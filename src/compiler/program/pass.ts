import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { Buffer } from './memory-plan.js';

export interface Place {
  readonly buffer: Buffer;
  readonly offset: number;
}

/** A number that is passed as it is, such as a fixed address; or a place in the arena. */
export type Argument = number | Place;

/** How a profile shows some work. */
export interface Label {
  readonly name: string;
  readonly kind: string;
  readonly flops?: number;
}

/** An arranged nest with its arguments, for which no code has been generated yet. */
export interface Pass extends Label {
  readonly vectorized: VectorizedNest;
  /** In vector instructions, roughly. */
  readonly work: number;
  readonly args: readonly Argument[];
}

export const buffersOf = (args: readonly Argument[]): Buffer[] =>
  args.filter((arg) => typeof arg !== 'number').map((arg) => arg.buffer);
