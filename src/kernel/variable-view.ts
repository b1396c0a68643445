import type { DType } from '../core/dtype.js';
import { Tensor, type TensorData } from '../core/tensor.js';

/** A variable's own buffer, valid until the kernel that asked for it returns. Unlike other tensors, it can change. */
export class VariableView<D extends DType = DType> extends Tensor<D> {
  /** @internal */
  constructor(value: Tensor<D>) {
    super(value.dtype, value.shape, value.size, value.elements);
  }

  /** The elements themselves, to write to. Half types hold their bits. */
  override data(): TensorData<D> {
    return this.elements as TensorData<D>;
  }
}
