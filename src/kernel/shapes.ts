// Running shape functions, and the ones that many ops share.
import { isInteger } from '../core/dtype.js';
import { MAX_RANK, unknownShape, type PartialShape, type TensorSpec } from '../core/shape.js';
import { internal, invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { listOf } from '../core/values.js';
import type { BoundOp } from './bound-op.js';
import type { ShapeFunction, ShapeInput, ShapeOutput } from './definition.js';

export interface InferredShape {
  readonly shape: PartialShape;
  readonly handleData: readonly TensorSpec[] | null;
}

/** Reads a vector, or what is known of one, as a shape. The scalar -1 stands for an unknown rank. */
export function valueAsShape(spec: TensorSpec, value: Tensor | null): PartialShape {
  if (!isInteger(spec.dtype) || spec.shape?.length !== 1 || spec.shape[0] < 0) return null;
  if (spec.shape[0] > MAX_RANK) throw invalidArgument(`a shape cannot have ${spec.shape[0]} dimensions`);
  const shape = value ? listOf(value) : unknownShape(spec.shape[0]);
  if (shape.some((size) => size < -1)) throw invalidArgument(`[${shape.join(', ')}] is not a shape`);
  return shape;
}

/** A tensor or a spec, as a shape function sees it. */
export function shapeInputOf(spec: TensorSpec): ShapeInput {
  const value = spec instanceof Tensor ? spec : null;
  return {
    dtype: spec.dtype,
    shape: spec.shape,
    value,
    get valueAsShape() {
      return valueAsShape(spec, value);
    },
    handleData: null,
  };
}

/** Declared sizes can multiply to one that no tensor has, and that no number holds exactly. */
const isVast = (size: number): boolean => !(size <= Number.MAX_SAFE_INTEGER);

function inferred(output: ShapeOutput): InferredShape {
  const found = output && 'handleData' in output ? output : { shape: output, handleData: null };
  return found.shape?.some(isVast) ? { ...found, shape: found.shape.map((size) => (isVast(size) ? -1 : size)) } : found;
}

/** The shapes of an op that Millrace lacks are unknown. */
export function inferOutputs(op: BoundOp, inputs: readonly ShapeInput[]): InferredShape[] {
  const shape = op.implementation?.shape ?? unknownShapes;
  const outputs = shape({ inputs, attrs: op.attrs, outputTypes: op.outputTypes });
  if (outputs.length !== op.outputs.length) {
    throw internal(`the shape function gave ${outputs.length} shapes for ${op.outputs.length} outputs`);
  }
  return outputs.map(inferred);
}

export const unknownShapes: ShapeFunction<unknown> = ({ outputTypes }) => outputTypes.map(() => null);
export const scalarShapes: ShapeFunction<unknown> = ({ outputTypes }) => outputTypes.map(() => []);
/** Each output is like the input at the same position, and holds what it holds. */
export const unchangedShapes: ShapeFunction<unknown> = ({ inputs, outputTypes }) =>
  outputTypes.map((_, i) => ({ shape: inputs[i].shape, handleData: inputs[i].handleData }));
