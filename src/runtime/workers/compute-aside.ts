// Computes a plain op for an asynchronous run: here if it is short, and otherwise in a worker.
import type { Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { Environment } from '../../kernel/context.js';
import { LONGEST_LOCAL_MS, type OpCost } from './cost.js';
import { opPool } from './pool.js';

/**
 * Sizes do not tell how long an SVD or an image takes. But the kernels that can run long poll their deadline, so
 * they are tried here first, and are stopped by this if they are not done in time.
 */
export class Trial {
  readonly startMs = performance.now();
  isOver = false;

  check(): void {
    this.isOver ||= performance.now() > this.startMs + LONGEST_LOCAL_MS;
    if (this.isOver) throw this;
  }
}

export interface TrialHost extends Environment {
  /** `checkDeadline` checks it too. */
  trial: Trial | undefined;
}

export function computeAside(
  op: BoundOp,
  cost: OpCost,
  inputs: readonly Tensor[],
  run: TrialHost,
): readonly Tensor[] | Task<readonly Tensor[]> {
  const size = cost.sizeOf(inputs);
  if (size === undefined) return op.compute(inputs, run) as Tensor[];
  if (cost.isLong(size)) return inWorker(op, cost, size, inputs, run);
  const trial = (run.trial = new Trial());
  try {
    const outputs = op.compute(inputs, run) as Tensor[];
    cost.record(size, performance.now() - trial.startMs);
    // A kernel that recovers from errors may have taken the end of its trial for one.
    if (!trial.isOver) return outputs;
  } catch (error) {
    if (!trial.isOver) throw error;
  } finally {
    run.trial = undefined;
  }
  return inWorker(op, cost, size, inputs, run);
}

function* inWorker(
  op: BoundOp,
  cost: OpCost,
  size: number,
  inputs: readonly Tensor[],
  run: Environment,
): Task<readonly Tensor[]> {
  const computed = yield* opPool.compute(op, inputs);
  if (!computed) return op.compute(inputs, run) as Tensor[];
  cost.record(size, computed.ms);
  return computed.outputs;
}
