import type { DType } from '../core/dtype.js';
import { toTensor, type TensorLike } from '../core/literal.js';
import { invalidArgument, locate, notFound } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { setExecutor } from '../kernel/builder.js';
import { demandedDTypes, placesOf } from '../kernel/literal-inputs.js';
import { findOpDef } from '../kernel/registry.js';
import { inputLengths } from '../kernel/signature.js';
import type { OpDef } from '../proto/op-def.js';
import type { GivenAttrs } from './bind.js';
import { applyOp } from './dispatch.js';
import { chooseDevice } from './scope.js';
import { isLiteral, Variable } from './variable.js';

/** What an eager op takes. A variable stands for its value, or for its handle in the place of a `resource`. */
export type Input<D extends DType = DType> = TensorLike<D> | Variable<D>;

export function requireOpDef(type: string): OpDef {
  const def = findOpDef(type);
  if (!def) throw notFound(`there is no op named '${String(type)}'`);
  return def;
}

export function checkCall(inputs: unknown, attrs: unknown): void {
  if (!Array.isArray(inputs)) throw invalidArgument('the inputs must be an array');
  if (attrs !== undefined && (typeof attrs !== 'object' || attrs === null || Array.isArray(attrs))) {
    throw invalidArgument('the attrs must be an object');
  }
}

export function areTensors(inputs: readonly unknown[]): inputs is readonly Tensor[] {
  for (const input of inputs) if (!(input instanceof Tensor)) return false;
  return true;
}

const dtypeOf = (input: unknown): DType | undefined => (isLiteral(input) ? undefined : (input as Tensor).dtype);

/** The tensors that flat inputs stand for. Argument `i` takes `lengths[i]` of them. */
export function resolveInputs(
  def: OpDef,
  inputs: readonly Input[],
  attrs: GivenAttrs = {},
  lengths: readonly number[] = inputLengths(def, attrs, inputs.length),
): Tensor[] {
  const places = placesOf(def, lengths, inputs.length);
  const dtypes = demandedDTypes(def, places, inputs, attrs, dtypeOf);
  const tensors = [...inputs].map((input, i) => {
    if (input instanceof Tensor) return input;
    if (input instanceof Variable) return dtypes[i] === 'resource' ? input.handle : input.read();
    try {
      return toTensor(input, dtypes[i]);
    } catch (error) {
      throw locate(error, places[i] ? `input ${i} ('${places[i].arg.name}')` : `input ${i}`);
    }
  });
  const device = chooseDevice(tensors);
  return device.isComposite
    ? tensors.map((tensor, i) => (isLiteral(inputs[i]) ? device.claim(tensor) : tensor))
    : tensors;
}

/** Runs one op now. Inputs are flat, in the order of the op's definition, and attrs have TensorFlow's names. */
export function executeOp(type: string, inputs: readonly Input[], attrs?: GivenAttrs): Tensor[] {
  let tensors: readonly Tensor[];
  try {
    checkCall(inputs, attrs);
    tensors = areTensors(inputs) ? inputs : resolveInputs(requireOpDef(type), inputs, attrs);
  } catch (error) {
    throw locate(error, String(type));
  }
  return applyOp(type, tensors, attrs);
}

setExecutor(executeOp);
