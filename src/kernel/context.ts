import type { DType, Elements } from '../core/dtype.js';
import type { Shape } from '../core/shape.js';
import { Tensor } from '../core/tensor.js';
import type { FileSystem } from '../platform/file-system.js';
import type { Attrs } from '../proto/op-def.js';
import type { BoundOp } from './bound-op.js';
import type { Value } from './definition.js';
import type { ResourceStore } from './resources.js';

/** What one run gives its kernels. */
export interface Environment {
  /** State that outlives the run. */
  readonly resources: ResourceStore;
  /** State that ends with the run: tensor arrays, stacks and temporary variables. */
  readonly stepResources: ResourceStore;
  readonly files: FileSystem;
  /** Names the call, loop frame and iteration that is running now. */
  readonly frameKey: string;
  /** Throws once the run is past its deadline, or cancelled. */
  checkDeadline(): void;
}

/** What a kernel can see and do, apart from reading its inputs. */
export class KernelContext<A = Attrs> {
  readonly attrs: A;

  /** @internal */
  constructor(
    /** @internal */
    readonly op: BoundOp,
    /**
     * The inputs as they arrived, with references still references.
     * @internal
     */
    readonly values: readonly Value[],
    /** @internal */
    readonly environment: Environment,
  ) {
    this.attrs = op.attrs as A;
  }

  /** Zeros or empty strings, which the kernel may fill through `view`. */
  allocate<D extends DType>(dtype: D, shape: Shape): Tensor<D> {
    return Tensor.allocate(dtype, [...shape]);
  }

  /** The elements, without a copy. Write only to what the kernel allocated. */
  view<D extends DType>(tensor: Tensor<D>): Elements<D> {
    return tensor.elements;
  }

  /**
   * What this node keeps between its runs, such as a random stream or a compiled pattern.
   * @internal
   */
  state<T>(create: () => T): T {
    return (this.op.state.value ??= create()) as T;
  }
}
