// How an op says what it is in primitives.
import { isHalf, type DType } from '../../core/dtype.js';
import type { Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { AttrsOf, OpName } from '../../kernel/registry.js';
import type { Port } from '../../kernel/signature.js';
import type { Attrs } from '../../proto/op-def.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { fitsInLanes } from '../program/lanes.js';
import type { Operand } from './operand.js';
import type { Variables } from './variables.js';

/** An op that has been lowered, with the shape of one of its results. */
export interface Application {
  readonly op: BoundOp;
  readonly inputs: readonly Operand[];
  readonly shape: Shape;
}

/** Whatever cannot be given throws a `Refusal`. The op's shape function has accepted the inputs already. */
export interface LoweringContext<A = Attrs> {
  readonly op: BoundOp;
  readonly attrs: A;
  readonly graph: PrimitiveGraph;
  readonly variables: Variables;
  /** Whether the op is in a loop's body or a branch, and so may come many times with the same weights. */
  readonly isInCall: boolean;
  view(operand: Operand): View;
  known(operand: Operand): Tensor;
  ints(operand: Operand): number[];
  /** The largest magnitude that an integer operand can have. */
  boundOf(operand: Operand): number;
  outputShape(index?: number): Shape;
  /** What computed an operand, for a lowering that can do without it. Primitives that nothing uses are dropped. */
  makerOf(operand: Operand): Application | undefined;
  /** Applies another op, which is folded if its inputs are known. */
  apply(type: OpName, inputs: readonly Operand[], attrs?: Attrs): Operand;
  /** The same, for an op with several results. */
  applyAll(type: OpName, inputs: readonly Operand[], attrs?: Attrs): readonly Operand[];
  /** Keeps a gather or a scatter although nothing uses it, since its indices must be in range. */
  check(view: View): void;
  /** Has the run start again on the plain path unless all of `mask` is true. */
  require(mask: View): void;
  /** As `require`, for a mask that says nothing about errors: only the nodes that assume take the plain path. */
  assume(mask: View): void;
  /** `x` as an int64, assuming that no float in `estimate` is too large. */
  narrowInt64(x: View, estimate: View): Operand;
  /** The `start` of the next `blocks` of the node's own random stream, which each run takes afresh. */
  draw(blocks: number): View;
}

export interface Lowering<A = Attrs> {
  /** A view takes its dtype from the op's signature. As an int64, it may not exceed the int64 inputs in magnitude. */
  lower(context: LoweringContext<A>, inputs: readonly Operand[]): readonly (View | Operand)[];
  /** Whether the op's dtypes and attrs allow it. By default, each dtype must fit in a lane. */
  accepts?(op: BoundOp): boolean;
  /** It generates no code, so it is better lowered than folded, and no reason to compile anything. */
  readonly isFree?: boolean;
  /** The inputs that the shape of its result comes from. Where one depends on the data, the op joins no cluster. */
  readonly sizingInputs?: readonly number[];
  /** A GPU cannot take it: it needs state that the host has, or an order or a rounding that shaders do not promise. */
  readonly needsHost?: boolean;
}

const lowerings = new Map<string, Lowering[]>();

/** An op may have several, each for other dtypes. */
export function defineLowering<N extends OpName>(names: N | readonly N[], lowering: Lowering<AttrsOf<N>>): void {
  for (const name of typeof names === 'string' ? [names] : names)
    lowerings.set(name, [...(lowerings.get(name) ?? []), lowering as unknown as Lowering]);
}

export const anyDTypes = (): boolean => true;
/** For an op that only hands its operands on, whatever they are. */
export const passing = { accepts: anyDTypes, isFree: true };
const portFits = ({ dtype }: Port): boolean => fitsInLanes(dtype);
export const allFitInLanes = ({ inputs, outputs }: BoundOp): boolean =>
  inputs.every(portFits) && outputs.every(portFits);

/** Accepts an op whose `T` is one of `dtypes`. */
export const withT =
  (...dtypes: DType[]) =>
  (op: BoundOp): boolean =>
    dtypes.includes(op.attrs.T as DType) && allFitInLanes(op);

/** The ops that do much work for each element. */
export const PRODUCTS = /MatMul|Einsum|Conv[23]/;
/** Whether generated code computes on a dtype as floats. */
export const isComputedInFloats = (dtype: DType): boolean =>
  dtype === 'float32' || dtype === 'complex64' || isHalf(dtype);

export const hasLowering = (type: string): boolean => lowerings.has(type);

export function findLowering(op: BoundOp): Lowering | undefined {
  return op.implementation && lowerings.get(op.type)?.find(({ accepts = allFitInLanes }) => accepts(op));
}
