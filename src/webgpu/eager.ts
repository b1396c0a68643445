// Eager ops on the GPU: each is a cluster of one node.
import type { Cluster } from '../compiler/clusters/cluster.js';
import type { Compilation } from '../compiler/clusters/specialize.js';
import { ConstantCache } from '../compiler/primitives/constants.js';
import { clusterOf, noFunctions } from '../compiler/single-op.js';
import { RecentlyUsed } from '../core/recently-used.js';
import { isFullyDefined } from '../core/shape.js';
import { internal, locate } from '../core/status.js';
import { finish, isTask } from '../core/task.js';
import { Tensor } from '../core/tensor.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { STATELESS } from '../kernel/compose.js';
import type { Environment } from '../kernel/context.js';
import { inferOutputs, shapeInputOf } from '../kernel/shapes.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import { acceleratorOf } from './accelerator.js';
import { verdictOf } from './queue.js';
import type { Gpu } from './storage.js';
import { Weights } from './weights.js';

const MAX_OPS = 256;

/** Rejects with the error of the plain kernel, for an op whose indices the GPU has found out of range. */
async function explainFailure(op: BoundOp, inputs: readonly Tensor[]): Promise<never> {
  const values = await Promise.all(inputs.map((input) => input.toHost()));
  try {
    op.compute(values, STATELESS);
  } catch (error) {
    throw locate(error, op.type);
  }
  throw internal(`${op.type}: the GPU found an index out of range, and the CPU did not`);
}

/** For what the compiler has refused. Faults in shapes, and empty results, do not depend on values on the GPU. */
function computeOnHost(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[] {
  if (!inputs.every(isInHostMemory)) {
    const known = inputs.map((x) => shapeInputOf(isInHostMemory(x) ? x : { dtype: x.dtype, shape: x.shape }));
    const shapes = inferOutputs(op, known).map(({ shape }) => shape);
    if (shapes.every(isFullyDefined) && shapes.every((shape) => shape.includes(0)))
      return shapes.map((shape, i) => Tensor.allocate(op.outputs[i].dtype, shape));
  }
  return op.compute(inputs, environment) as Tensor[];
}

export class EagerOps {
  readonly #compilation: Compilation;
  /** For each op, by which inputs are on the GPU, where they cannot be read while compiling. */
  readonly #clusters = new RecentlyUsed<BoundOp, Map<string, Cluster>>(MAX_OPS, (variants) =>
    variants.forEach((cluster) => cluster.free()),
  );
  #running: { readonly op: BoundOp; readonly inputs: readonly Tensor[] } | undefined;

  constructor(gpu: Gpu) {
    const workspace = acceleratorOf(gpu, new Weights(gpu.queue), (passed) => {
      const { op, inputs } = this.#running!;
      return verdictOf(passed.then((isValid) => isValid || explainFailure(op, inputs)));
    });
    this.#compilation = { workspace, constants: new ConstantCache(), resolve: noFunctions };
  }

  compute(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[] {
    this.#running = { op, inputs };
    try {
      const answer = this.#clusterFor(op, inputs).run(inputs, environment);
      const outcome = isTask(answer) ? finish(answer) : answer;
      return 'nodes' in outcome ? computeOnHost(op, inputs, environment) : outcome;
    } finally {
      this.#running = undefined;
    }
  }

  #clusterFor(op: BoundOp, inputs: readonly Tensor[]): Cluster {
    const variants = this.#clusters.get(op, () => new Map());
    // Indices and seeds change from call to call, so they are no part of what is compiled.
    const isData = inputs.map(
      (input, i) => !isInHostMemory(input) || /^(indices|labels|seed)$/.test(op.inputs[i].arg.name),
    );
    const key = isData.join();
    if (!variants.has(key)) variants.set(key, clusterOf(op, this.#compilation, isData));
    return variants.get(key)!;
  }
}
