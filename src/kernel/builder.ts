// The op builder. What is written with it computes at once on real tensors, and adds nodes while a function is traced.
import type { DType } from '../core/dtype.js';
import { toTensor, type Literal, type TensorLike } from '../core/literal.js';
import { isFullyDefined, type PartialShape, type TensorSpec } from '../core/shape.js';
import { DeviceStorage } from '../core/storage.js';
import type { Tensor } from '../core/tensor.js';
import { opaquesOf } from '../core/values.js';
import type { OpName } from './registry.js';
import { ResourceHandle } from './resources.js';

type GivenAttrs = Readonly<Record<string, unknown>>;
type Executor = (type: string, inputs: readonly TensorLike[], attrs?: GivenAttrs) => Tensor[];

let execute: Executor;

/** Called by the layer that knows whether ops are run, recorded or traced. */
export function setExecutor(executor: Executor): void {
  execute = executor;
}

/** The flat outputs of an op. Inputs and attrs are as for `executeOp`: a literal takes the dtype that its place demands. */
export const emitAll = (type: OpName, inputs: readonly TensorLike[], attrs?: GivenAttrs): Tensor[] =>
  execute(type, inputs, attrs);

/** The first output of an op. */
export const emit = (type: OpName, inputs: readonly TensorLike[], attrs?: GivenAttrs): Tensor =>
  execute(type, inputs, attrs)[0];

/** The storage of a symbolic tensor, which stands for a value that a graph will compute. */
export abstract class SymbolicStorage extends DeviceStorage {
  abstract readonly shape: PartialShape;
  abstract readonly value: Tensor | null;
  abstract readonly handleData: readonly TensorSpec[] | null;
}

/** What is known of the shape now. Use it in place of `tensor.shape`, which throws where the rank is unknown. */
export function staticShape(tensor: Tensor): PartialShape {
  const { storage } = tensor;
  return storage instanceof SymbolicStorage ? storage.shape : tensor.shape;
}

/** The value, if it is known now: a real tensor's always is, and a symbolic one's if it follows from constants. */
export function staticValue(tensor: Tensor): Tensor | null {
  const { storage } = tensor;
  return storage instanceof SymbolicStorage ? storage.value : tensor;
}

/** What a resource or variant is known to hold. */
export function staticHandleData(tensor: Tensor): readonly TensorSpec[] | null {
  const { storage, dtype } = tensor;
  if (storage instanceof SymbolicStorage) return storage.handleData;
  const handle = dtype === 'resource' ? opaquesOf(tensor)[0] : undefined;
  return handle instanceof ResourceHandle && handle.specs.length ? handle.specs : null;
}

/** The shape of a variable's value, as an int32 vector. */
export function variableShape(handle: Tensor): Tensor {
  const shape = staticHandleData(handle)?.[0].shape ?? null;
  return isFullyDefined(shape) ? toTensor(shape as Literal, 'int32') : emit('VariableShape', [handle]);
}

/** Zeros like the value of a variable that holds `dtype`. */
export const variableZeros = (handle: Tensor, dtype: DType): Tensor =>
  emit('Fill', [variableShape(handle), toTensor(0, dtype)]);

/** The shape as a vector: a constant where it is known, so that nothing depends on `tensor` itself. */
export function shapeVector(tensor: Tensor, dtype: DType = 'int32'): Tensor {
  const shape = staticShape(tensor);
  return isFullyDefined(shape) ? toTensor(shape as Literal, dtype) : emit('Shape', [tensor], { out_type: dtype });
}

export function zerosLike(tensor: Tensor): Tensor {
  const shape = staticShape(tensor);
  const isNumeric = /^(b?float|int|complex)/.test(tensor.dtype);
  if (!isNumeric || !isFullyDefined(shape) || !(tensor.storage instanceof SymbolicStorage))
    return emit('ZerosLike', [tensor]);
  return emit('Fill', [shapeVector(tensor), toTensor(0, tensor.dtype)]);
}
