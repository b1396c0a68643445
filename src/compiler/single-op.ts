// Generated kernels for eager ops that are large enough to gain from them.
import { defaultBackend } from '../codegen/backends.js';
import { RecentlyUsed } from '../core/recently-used.js';
import { sizeOf } from '../core/shape.js';
import { unimplemented } from '../core/status.js';
import { finish, isTask } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import { listOf } from '../core/values.js';
import { parameterNode } from '../graph/binding.js';
import type { Body } from '../graph/body.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import { Cluster } from './clusters/cluster.js';
import { Origin } from './clusters/eligibility.js';
import type { Compilation } from './clusters/specialize.js';
import { isFoldable } from './lowering/evaluator.js';
import { findLowering, isComputedInFloats, PRODUCTS } from './lowering/lowering.js';
import { ConstantCache } from './primitives/constants.js';
import { Workspace } from './program/workspace.js';

/** The input elements from which compiling pays. Products and convolutions do far more work for each. */
const LARGE = 2 ** 14;
const LARGE_FOR_PRODUCTS = 2 ** 12;
/** These are as quick on the plain path as copying their inputs in would be, or have integer inputs that are data. */
const LEFT_PLAIN = /Gather|Scatter|Crop|Concat|Pack|Tile|OneHot|Sparse|Sequence/;
/** Their first input is the shape that they fill, and any other is a seed. */
const DRAWS = /^(Stateless)?Random(Uniform|Normal|StandardNormal)$/;
const MAX_OPS = 256;

let compilation: Compilation | undefined;
const clusters = new RecentlyUsed<BoundOp, Cluster>(MAX_OPS, (cluster) => cluster.free());

function gainsFromCompiling(op: BoundOp, inputs: readonly Tensor[]): boolean {
  let size = 0;
  for (const input of inputs) if (isComputedInFloats(input.dtype)) size += input.size;
  if (!size && DRAWS.test(op.type)) return sizeOf(listOf(inputs[0])) >= LARGE && findLowering(op) !== undefined;
  if (size < LARGE_FOR_PRODUCTS || (size < LARGE && !PRODUCTS.test(op.type)) || LEFT_PLAIN.test(op.type)) return false;
  const lowering = findLowering(op);
  return lowering !== undefined && isFoldable(op) && (!lowering.isFree || op.type === 'Transpose');
}

/** A cluster of one node. Its integer inputs are axes and sizes, but for those that `isData` picks. */
export function clusterOf(op: BoundOp, shared: Compilation, isData: readonly boolean[] = []): Cluster {
  const parameters = op.inputs.map(({ arg, dtype }, i) => parameterNode(arg.name, dtype, i));
  const node = {
    name: op.type,
    op,
    device: '',
    inputs: parameters.map((source) => ({ node: source, index: 0 })),
    controlInputs: [],
  };
  const body: Body = {
    name: op.type,
    parameters,
    nodes: [node],
    results: op.outputs.map((_, index) => ({ node, index })),
  };
  const origins = op.inputs.map(({ dtype }, i) =>
    (dtype === 'int32' || dtype === 'int64') && !isData[i] ? Origin.Shape : Origin.Data,
  );
  return new Cluster(shared, body, origins, () => body);
}

export function noFunctions(): never {
  throw unimplemented('a single op calls no functions');
}

/** Undefined where the plain kernel is to run instead. */
export function computeCompiled(
  op: BoundOp,
  inputs: readonly Tensor[],
  environment: Environment,
): Tensor[] | undefined {
  const backend = gainsFromCompiling(op, inputs) && defaultBackend();
  if (!backend) return undefined;
  const cluster = clusters.get(op, () => {
    compilation ??= { workspace: new Workspace(backend), constants: new ConstantCache(), resolve: noFunctions };
    return clusterOf(op, compilation, [false, DRAWS.test(op.type)]);
  });
  const answer = cluster.run(inputs, environment);
  const outcome = isTask(answer) ? finish(answer, () => environment.checkDeadline()) : answer;
  return 'nodes' in outcome ? undefined : (outcome as Tensor[]);
}
