import { isDType, type DType } from '../core/dtype.js';
import { toTensor, type Literal } from '../core/literal.js';
import type { PartialShape, TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { opaquesOf } from '../core/values.js';
import { checkedShape } from '../kernel/attrs.js';
import { BoundOp } from '../kernel/bound-op.js';
import type { ShapeInput } from '../kernel/definition.js';
import { demandedDTypes, placesOf } from '../kernel/literal-inputs.js';
import { ResourceHandle } from '../kernel/resources.js';
import { inferOutputs, shapeInputOf } from '../kernel/shapes.js';
import { inputLengths } from '../kernel/signature.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import type { GivenAttrs } from './bind.js';
import { checkCall, requireOpDef, type Input } from './execute.js';
import { Variable } from './variable.js';

const isSpec = (input: unknown): input is TensorSpec => typeof input === 'object' && input !== null && 'dtype' in input;

function knownOf(input: Input | TensorSpec, demanded: DType | undefined): ShapeInput {
  if (input instanceof Variable && demanded === 'resource') return knownOf(input.handle, demanded);
  if (!isSpec(input)) return shapeInputOf(toTensor(input as Literal, demanded));
  if (input instanceof Tensor && isInHostMemory(input)) {
    const handle = input.dtype === 'resource' ? opaquesOf(input)[0] : undefined;
    if (!(handle instanceof ResourceHandle && handle.specs.length)) return shapeInputOf(input);
    return { ...shapeInputOf(input), handleData: handle.specs };
  }
  if (!isDType(input.dtype)) throw invalidArgument(`unknown dtype '${String(input.dtype)}'`);
  const shape = checkedShape(input.shape);
  return shapeInputOf({ dtype: input.dtype, shape });
}

/**
 * The shapes of an op's outputs, without running it. An input is a `{ dtype, shape }`, or a tensor or literal whose
 * value counts too. An unknown dimension is -1, and an unknown rank is null.
 */
export function inferShapes(
  type: string,
  inputs: readonly (Input | TensorSpec)[],
  attrs: GivenAttrs = {},
): PartialShape[] {
  try {
    checkCall(inputs, attrs);
    const def = requireOpDef(type);
    const places = placesOf(def, inputLengths(def, attrs, inputs.length), inputs.length);
    const dtypeOf = (input: unknown): DType | undefined => (isSpec(input) ? input.dtype : undefined);
    const demanded = demandedDTypes(def, places, inputs, attrs, dtypeOf);
    const known = Array.from(inputs, (input, i) => {
      try {
        return knownOf(input, demanded[i]);
      } catch (error) {
        throw locate(error, `input ${i}`);
      }
    });
    const dtypes = known.map((input) => input.dtype);
    return inferOutputs(BoundOp.of(type, dtypes, attrs), known).map(({ shape }) => shape && [...shape]);
  } catch (error) {
    throw locate(error, String(type));
  }
}
