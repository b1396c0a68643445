// What an op's author writes.
import type { DType } from '../core/dtype.js';
import type { PartialShape, TensorSpec } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import type { Attrs, FunctionAttr } from '../proto/op-def.js';
import type { KernelContext } from './context.js';
import type { GradientFunction } from './gradient.js';
import type { VariableCell } from './variable-cell.js';

/** What flows along an edge: a tensor, or the variable itself on a reference edge. */
export type Value = Tensor | VariableCell;

/** A reference variable, for a kernel to return as an output of type `Ref`. */
export interface Reference {
  readonly name: string;
  readonly dtype: DType;
}

/**
 * Within the package, it is the variable's cell.
 * @internal
 */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface Reference extends VariableCell {}

/** What is known of one input before it is computed. */
export interface ShapeInput extends TensorSpec {
  /** Its value, where that is a constant. Reading this may evaluate part of the graph. */
  readonly value: Tensor | null;
  /** Its value read as a shape, which may be partly known: `Pack(n, 3)` is `[-1, 3]`. */
  readonly valueAsShape: PartialShape;
  /** What a resource or variant holds. */
  readonly handleData: readonly TensorSpec[] | null;
}

export interface ShapeContext<A = Attrs> {
  readonly inputs: readonly ShapeInput[];
  readonly attrs: A;
  readonly outputTypes: readonly DType[];
}

export type ShapeOutput =
  PartialShape | { readonly shape: PartialShape; readonly handleData: readonly TensorSpec[] | null };

/** Gives one shape for each output, and throws where the inputs contradict each other. */
export type ShapeFunction<A = Attrs> = (context: ShapeContext<A>) => readonly ShapeOutput[];

/** Computes an op in one synchronous call. It never writes to its inputs. */
export type Kernel<A = Attrs> = (context: KernelContext<A>, inputs: readonly Tensor[]) => readonly Value[];

/** Asks the executor to run a function. */
export interface FunctionCall {
  readonly callee: FunctionAttr;
  readonly args: readonly Tensor[];
}

/** Computes an op that calls functions: it yields each call, and is resumed with the results. */
export type Routine<A = Attrs> = (
  context: KernelContext<A>,
  inputs: readonly Tensor[],
) => Generator<FunctionCall, readonly Tensor[], readonly Tensor[]>;

/** An op has a kernel or a routine, unless the executor itself gives it meaning, as it does `Switch`. */
export interface OpImplementation<A = Attrs> {
  readonly shape: ShapeFunction<A>;
  readonly kernel?: Kernel<A>;
  readonly routine?: Routine<A>;
  /** Its kernel runs even if an input that it takes by value is a variable without one. */
  readonly takesUnsetVariables?: boolean;
  readonly gradient?: GradientFunction<A>;
  /** It came through `defineOp`, so no worker has it: its kernel must stay on the calling thread. */
  readonly isUserDefined?: boolean;
}
