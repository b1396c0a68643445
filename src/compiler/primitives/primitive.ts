// What ops are lowered to. Every element is one 32-bit lane, and every shape is known.
import type { Combiner, LaneOp } from '../../codegen/kernels/lane-ops.js';
import type { Layout } from '../../core/movement.js';
import type { Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';

/** A strided box of a primitive's elements. Reshapes, slices, transposes and broadcasts only make new views. */
export interface View extends Layout {
  readonly source: Primitive;
  readonly shape: Shape;
}

/** The node that a primitive was lowered from, for profiles. */
export interface Provenance {
  readonly name: string;
  readonly op: string;
}

/** Arithmetic on numbered values: first the arguments, then the constants, and then what each step gives. */
export interface Circuit {
  /** Their bits. */
  readonly constants: readonly number[];
  readonly steps: readonly { readonly op: LaneOp; readonly args: readonly number[] }[];
  readonly results: readonly number[];
}

/** The arguments of one primitive all have the same shape. */
export type Operation =
  /** It is given on every run, unless it is a variable that the program updates where it lies. */
  | { readonly kind: 'input'; readonly isResident: boolean }
  | { readonly kind: 'constant'; readonly tensor: Tensor }
  | { readonly kind: 'map'; readonly op: LaneOp }
  /** Reads its first argument `stride` further on for each unit of its second, which must be below `limit`. */
  | { readonly kind: 'lookup'; readonly stride: number; readonly limit: number }
  /** Reduces all but the first `keptRank` axes of one argument, or of the product of two. */
  | { readonly kind: 'reduce'; readonly combiner: Combiner; readonly keptRank: number }
  /**
   * Reduces the last axis of its first argument into `limit` results, one after the other in memory. Its second argument
   * says, along that axis, which of them each element goes into. It is a kernel by itself, with the chain that feeds it.
   */
  | { readonly kind: 'scatter'; readonly combiner: Combiner; readonly keptRank: number; readonly limit: number }
  /** A map with several results, each of which has its own place in the one buffer. It is a kernel by itself. */
  | { readonly kind: 'stencil'; readonly circuit: Circuit; readonly places: readonly View[] }
  /** A buffer that its parts fill between them. */
  | { readonly kind: 'assembly'; readonly parts: readonly Primitive[] }
  /** Copies its argument to its place in an assembly. */
  | { readonly kind: 'part'; readonly assembly: PrimitiveOf<'assembly'>; readonly place: Layout };

export type Primitive = Operation & {
  /** Rises in the order of creation, so a primitive's arguments have lower ones. */
  readonly id: number;
  /** The number of its elements, which lie densely in row-major order. */
  readonly size: number;
  readonly args: readonly View[];
  readonly provenance: Provenance;
};

export type PrimitiveOf<K extends Operation['kind']> = Primitive & { readonly kind: K };

/** Thrown where a node cannot be compiled for these inputs, and is to run on the plain path. */
export class Refusal extends Error {}
