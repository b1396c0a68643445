import { isFoldable } from '../compiler/lowering/evaluator.js';
import { allFitInLanes, findLowering } from '../compiler/lowering/lowering.js';
import { fitsInLanes } from '../compiler/program/lanes.js';
import { LANE_BYTES } from '../compiler/program/workspace.js';
import { formatSpec } from '../core/shape.js';
import type { Tensor } from '../core/tensor.js';
import type { BodyNode } from '../graph/body.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import type { DeviceOptimizer, FunctionResolver } from '../runtime/body-call.js';
import { Device, host, localDeviceName } from '../runtime/devices/device.js';
import { EagerOps } from './eager.js';
import { GpuOptimizer, hasNoShader } from './optimizer.js';
import { Pipelines } from './pipelines.js';
import { Queue } from './queue.js';
import { GpuStorage, lanesOf, type Gpu } from './storage.js';

/** `GPU:0`. It has a kernel for every op that the compiler lowers. */
export class GpuDevice extends Device implements Gpu {
  readonly queue: Queue;
  readonly pipelines: Pipelines;
  readonly #eager: EagerOps;

  constructor(device: GPUDevice) {
    super(localDeviceName('GPU', 0));
    this.queue = new Queue(device, this.name);
    this.pipelines = new Pipelines(device);
    this.#eager = new EagerOps(this);
  }

  override supports(op: BoundOp): boolean {
    return findLowering(op) !== undefined && isFoldable(op) && allFitInLanes(op) && !hasNoShader(op);
  }

  override compute(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[] {
    return this.#eager.compute(op, inputs, environment);
  }

  override createOptimizer(resolve: FunctionResolver, isWanted: (node: BodyNode) => boolean): DeviceOptimizer {
    return new GpuOptimizer(this, resolve, isWanted);
  }

  /** What no shader could read stays in host memory, where the CPU's kernels can. */
  copy(tensor: Tensor): Tensor {
    const { dtype, shape, size } = tensor;
    if (!size || dtype === 'int64' || !fitsInLanes(dtype)) return this.claim(host.copy(tensor));
    this.queue.requireRoom(size * LANE_BYTES, () => `a ${formatSpec(tensor)} tensor`);
    const verdict = this.queue.begin();
    return new GpuStorage(this, this.queue.upload(lanesOf(tensor)!), { dtype, shape }, verdict).toTensor();
  }
}
