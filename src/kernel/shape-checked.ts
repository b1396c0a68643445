import type { PartialShape, Shape } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import type { BoundOp } from './bound-op.js';
import { inFloat32 } from './compose.js';
import type { Environment } from './context.js';
import type { OpImplementation, ShapeContext } from './definition.js';
import { implementOp, type AttrsOf, type OpName } from './registry.js';
import { shapeInputOf } from './shapes.js';

export interface CheckedContext<A> {
  readonly op: BoundOp;
  readonly attrs: A;
  readonly environment: Environment;
}

export interface ShapeCheckedOp<A> {
  shape(context: ShapeContext<A>): readonly PartialShape[];
  /** Sees only inputs that `shape` accepts, with float32 in place of half types, and is told what `shape` gave. */
  kernel(context: CheckedContext<A>, inputs: readonly Tensor[], outputShapes: readonly Shape[]): readonly Tensor[];
}

/** Implements an op whose shape function is also its kernel's validation, so that the two cannot disagree. */
export function implementShapeChecked<N extends OpName>(
  names: N | readonly N[],
  { shape, kernel }: ShapeCheckedOp<AttrsOf<N>>,
): void {
  const implementation: OpImplementation<AttrsOf<N>> = {
    shape,
    kernel: inFloat32((context, inputs) => {
      const { attrs, op } = context;
      const shapes = shape({ attrs, inputs: inputs.map(shapeInputOf), outputTypes: op.outputTypes });
      return kernel(context, inputs, shapes as Shape[]);
    }),
  };
  implementOp(names, implementation);
}
