// Tensors that stand for values which a graph will compute.
import { isInteger } from '../core/dtype.js';
import { formatShape, formatSpec, relaxShapes, type PartialShape, type TensorSpec } from '../core/shape.js';
import { failedPrecondition, type StatusError } from '../core/status.js';
import { HOST_DEVICE } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import type { Output } from '../graph/operation.js';
import { staticHandleData, staticShape, staticValue, SymbolicStorage } from '../kernel/builder.js';
import { outsideTrace } from './current-trace.js';

/** The device of every symbolic tensor. Nothing can run on it. */
export const NOWHERE = { name: HOST_DEVICE };

export const escaped = (): StatusError =>
  failedPrecondition('a tensor from inside a traced function was used outside it: return it from the function');

class NodeStorage extends SymbolicStorage {
  readonly shape: PartialShape;
  readonly handleData: readonly TensorSpec[] | null;

  constructor(readonly output: Output) {
    super(NOWHERE);
    this.shape = output.shape;
    this.handleData = output.handleData;
  }

  get value(): Tensor | null {
    return outsideTrace(() => this.output.operation.graph.evaluateConstant(this.output));
  }

  read(): never {
    throw failedPrecondition(
      `a traced tensor (${formatSpec(this.output)}) has no values to read: return it from the traced function`,
    );
  }

  override summarize(): string {
    return '<traced>';
  }
}

export function symbolicTensor(output: Output): Tensor {
  const storage = new NodeStorage(output);
  return Tensor.composite(output.dtype, storage.shape, storage, 'the rank of this traced tensor is not known');
}

/** Undefined for a real tensor. */
export const outputOf = (tensor: Tensor): Output | undefined =>
  tensor.storage instanceof NodeStorage ? tensor.storage.output : undefined;

/** What is known of a tensor before it is computed. */
export interface Known extends TensorSpec {
  readonly handleData?: readonly TensorSpec[] | null;
  readonly value?: Tensor | null;
}

export const typeOf = (tensor: Tensor): Known => ({
  dtype: tensor.dtype,
  shape: staticShape(tensor),
  handleData: staticHandleData(tensor),
});

/** Values matter where they are shapes, axes or conditions. */
const MAX_KNOWN_SIZE = 32;

/** As `typeOf`, with the value of a small constant that has no gradient. */
export function knownOf(tensor: Tensor): Known {
  const { dtype, size } = tensor;
  const isSmall = (isInteger(dtype) || dtype === 'bool') && size >= 0 && size <= MAX_KNOWN_SIZE;
  return { ...typeOf(tensor), value: isSmall ? staticValue(tensor) : null };
}

/** What holds for a tensor that may be either. */
export function relaxed(a: Known, b: Known): Known {
  const [first, second] = [a.handleData, b.handleData];
  const isAlike = first && first.length === second?.length && first.every(({ dtype }, i) => dtype === second[i].dtype);
  return {
    dtype: a.dtype,
    shape: relaxShapes(a.shape, b.shape),
    handleData: isAlike ? first.map((spec, i) => relaxed(spec, second[i])) : null,
    value: a.value === b.value ? a.value : null,
  };
}

/** Equal where the same is known, whatever the values are. */
export const keyOf = (types: readonly Known[]): string =>
  types
    .map(
      ({ dtype, shape, handleData, value }) =>
        `${dtype}${formatShape(shape)}${value ? '=' : ''}{${keyOf(handleData ?? [])}}`,
    )
    .join();
