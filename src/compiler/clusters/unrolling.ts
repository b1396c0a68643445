// How far a cluster's loops are unrolled. Compiling takes some 15 µs for each node of each iteration.
import { heapShare } from '../../core/limits.js';
import type { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import type { Body, BodyNode } from '../../graph/body.js';
import { isConstant } from '../lowering/script.js';
import { Origin, originsOf } from './eligibility.js';

const TRAINING_FACTOR = 4;
/** Compiling the usual room of nodes takes about a third of this. */
const HEAP_BYTES_FOR_EACH = 2 ** 27;

/** -1 stands for no limit. */
const isUnlimited = (node: BodyNode): boolean => isConstant(node) && numbersOf(node.op.attrs.value as Tensor)[0] < 0;

/**
 * How many times the usual room for nodes a cluster has. The executor is slowest with a loop that keeps its iterations
 * for a gradient, and training repays a long compilation, unless each batch may bring another length.
 */
export function unrollingFactorOf(body: Body, origins: readonly Origin[]): number {
  const limits = body.nodes.filter(({ op }) => op.type === 'EmptyTensorList').map(({ inputs }) => inputs[1].node);
  if (!limits.length) return 1;
  const originOf = originsOf(body, origins);
  if (limits.some((node) => originOf(node) !== Origin.Constant || isUnlimited(node))) return 1;
  return Math.max(1, Math.min(TRAINING_FACTOR, heapShare() / HEAP_BYTES_FOR_EACH));
}
