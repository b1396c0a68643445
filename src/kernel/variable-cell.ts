import type { DType, Elements } from '../core/dtype.js';
import { failedPrecondition } from '../core/status.js';
import { Tensor } from '../core/tensor.js';

/** The state of a resource or reference variable. Its buffer is copied on write once a read has let it escape. */
export class VariableCell {
  /** Rises with every change, so that compiled code can tell whether the value that it folded in still holds. */
  version = 0;
  #value: Tensor | undefined;
  #shared = false;

  constructor(
    readonly name: string,
    readonly dtype: DType,
  ) {}

  get isInitialized(): boolean {
    return this.#value !== undefined;
  }

  /** The value, for a caller that keeps nothing of it past the next change, as a gather does. */
  peek(): Tensor {
    if (!this.#value) throw failedPrecondition(`variable '${this.name}' is not initialized`);
    return this.#value;
  }

  /** The value, which no later update will change. */
  read(): Tensor {
    this.#shared = true;
    return this.peek();
  }

  assign(value: Tensor): void {
    this.#value = value;
    this.#shared = true;
    this.version++;
  }

  /** The value with a buffer of its own, for the caller to change in place. */
  writable(): Tensor {
    const value = this.peek();
    if (this.#shared) this.#value = Tensor.wrap(value.dtype, value.shape, value.elements.slice() as Elements);
    this.#shared = false;
    this.version++;
    return this.peek();
  }
}
