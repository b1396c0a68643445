// What shape functions know of a variable, whether it comes as a handle or as a reference.
import type { DType } from '../../core/dtype.js';
import type { PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { ShapeInput } from '../../kernel/definition.js';

/** The shape of the value in a variable, which must be of `dtype`. */
export function heldShape(variable: ShapeInput, dtype?: DType): PartialShape {
  if (variable.dtype !== 'resource') return variable.shape;
  const held = variable.handleData?.[0];
  if (held && dtype && held.dtype !== dtype) throw invalidArgument(`the variable is ${held.dtype}, not ${dtype}`);
  return held?.shape ?? null;
}

/** The value in a variable, as the input of a stateless op. */
export function heldValue(variable: ShapeInput, dtype: DType): ShapeInput {
  const nested = variable.handleData?.slice(1);
  const handleData = dtype === 'variant' && nested?.length ? nested : null;
  return { dtype, shape: heldShape(variable, dtype), value: null, valueAsShape: null, handleData };
}
