// Visiting windows. Kernels work with the channels last, so that each position is one run of memory.
import { allocateElements } from '../../core/elements.js';
import { transposed } from '../../core/movement.js';
import { range, sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import type { WindowAxis } from './window.js';

export const toChannelsLast = (tensor: Tensor, channelsFirst: boolean): Tensor =>
  channelsFirst ? transposed(tensor, [0, ...range(tensor.shape.length - 2, 2), 1]) : tensor;

export const fromChannelsLast = (tensor: Tensor, channelsFirst: boolean): Tensor =>
  channelsFirst ? transposed(tensor, [0, tensor.shape.length - 1, ...range(tensor.shape.length - 2, 1)]) : tensor;

const READS_BETWEEN_POLLS = 4096;

/** Finds the part of each window that lies inside the input. Positions count through the batch and all spatial axes. */
export class WindowWalk {
  /** The number of windows in the whole batch. */
  readonly windows: number;
  /** The number of taps in a whole window, padding included. */
  readonly windowSize: number;
  /** The input positions that the current window reads, in row-major order. */
  readonly positions: Uint32Array;
  /** Where each of those lies within the window. */
  readonly taps: Uint32Array;
  readonly #axes: readonly WindowAxis[];
  readonly #environment: Environment;
  readonly #starts: number[];
  #readsSincePoll = 0;

  constructor(axes: readonly WindowAxis[], batch: number, environment: Environment) {
    this.windows = batch * sizeOf(axes.map((axis) => axis.output));
    this.windowSize = sizeOf(axes.map((axis) => axis.window));
    const mostReads = this.windows && sizeOf(axes.map((axis) => Math.min(axis.window, axis.input)));
    this.positions = allocateElements('uint32', mostReads + 1);
    this.taps = allocateElements('uint32', mostReads + 1);
    this.#axes = axes;
    this.#environment = environment;
    this.#starts = axes.map(() => 0);
  }

  /** Makes `window` the current one, and gives the number of its `positions` and `taps`. */
  moveTo(window: number): number {
    const { positions, taps } = this;
    const axes = this.#axes;
    let rest = window;
    for (let a = axes.length - 1; a >= 0; a--) {
      const { output, stride, before } = axes[a];
      this.#starts[a] = (rest % output) * stride - before;
      rest = Math.floor(rest / output);
    }
    positions[0] = rest;
    taps[0] = 0;
    let count = 1;
    for (let a = 0; a < axes.length; a++) {
      const { input, window: size, dilation } = axes[a];
      const start = this.#starts[a];
      const first = start < 0 ? Math.ceil(-start / dilation) : 0;
      const end = Math.max(first, Math.min(size, Math.ceil((input - start) / dilation)));
      // Each entry becomes a run of entries. Going backward lets that happen in place.
      for (let from = count - 1, to = (count *= end - first); to > 0; from--) {
        const position = positions[from] * input + start;
        const tap = taps[from] * size;
        for (let k = end - 1; k >= first; k--) {
          positions[--to] = position + k * dilation;
          taps[to] = tap + k;
        }
      }
    }
    if ((this.#readsSincePoll += count + 1) > READS_BETWEEN_POLLS) {
      this.#readsSincePoll = 0;
      this.#environment.checkDeadline();
    }
    return count;
  }
}
