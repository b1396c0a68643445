// What the author of a gradient works with.
import type { DType } from '../core/dtype.js';
import type { Tensor } from '../core/tensor.js';
import type { Attrs } from '../proto/op-def.js';
import { emit } from './builder.js';

/** A gradient that is zero outside some rows. Row `indices[i]` is `values[i]`, and rows that repeat add up. */
export class IndexedSlices {
  /** @internal */
  constructor(
    readonly values: Tensor,
    /** A vector of int32 or int64. */
    readonly indices: Tensor,
    /** The shape of the whole, as a vector. */
    readonly denseShape: Tensor,
  ) {}

  get dtype(): DType {
    return this.values.dtype;
  }

  toDense(): Tensor {
    return emit('UnsortedSegmentSum', [this.values, this.indices, emit('GatherV2', [this.denseShape, 0, 0])]);
  }
}

export type Gradient = Tensor | IndexedSlices;

export const toDense = (gradient: Gradient): Tensor =>
  gradient instanceof IndexedSlices ? gradient.toDense() : gradient;

/** One use of an op. Its tensors are symbolic while a function is traced. */
export interface GradientCall<A = Attrs> {
  /** The op's name. */
  readonly type: string;
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  readonly attrs: A;
  /** For each input, whether its gradient is needed. What is given for the others is ignored. */
  readonly wanted: readonly boolean[];
  /** For each output, whether the target depends on it. The gradients of the others are zeros, made when read. */
  readonly reached: readonly boolean[];
}

/** Given the gradient of each output, gives that of each input: null, or nothing at the end, where there is none. */
export type GradientFunction<A = Attrs> = (
  call: GradientCall<A>,
  outputGradients: readonly Tensor[],
) => readonly (Gradient | null)[];

/** For an op that is not differentiable. One whose outputs are all integers, booleans or strings need not say so. */
export const noGradient: GradientFunction<unknown> = () => [];

/** For an op whose outputs are its first inputs. Slices pass through it as slices. */
export const passGradients: GradientFunction<unknown> = (_, gradients) => gradients;

/** Whether gradients flow along tensors of this dtype. That of a variable's handle is that of its value. */
export const carriesGradient = (dtype: DType): boolean => /^(b?float|complex|variant|resource)/.test(dtype);
