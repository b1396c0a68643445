// Where the data deals rows out, as to the experts of a mixture, the same sizes seldom come together twice. Each size
// alone does, so the work on each share is a cluster of its own.
import type { BodyNode } from '../../graph/body.js';
import { sourcesOf } from '../../graph/order.js';
import { isFoldable, namesVariable } from '../lowering/evaluator.js';
import { PRODUCTS } from '../lowering/lowering.js';
import { crossesEdge } from '../lowering/operand.js';
import { EdgeMap } from './rebuild.js';

const DEALERS = /^(DynamicPartition|Where)$/;

/** Nothing but its edges says when it may run, and all its results can leave a cluster. */
const canBeMoved = ({ op }: BodyNode): boolean =>
  (isFoldable(op) || namesVariable(op) || op.type === 'ReadVariableOp' || op.type === 'NoOp') &&
  op.outputs.every(({ dtype }) => crossesEdge(dtype, false));

/** Groups the nodes by the shares that they depend on. An edge only leads to a group with more, so there is no cycle. */
export function splitByShares(stretch: BodyNode[]): BodyNode[][] {
  const dealt = stretch.flatMap(({ inputs }) => inputs.filter(({ node }) => DEALERS.test(node.op.type)));
  if (dealt.length < 2 || !stretch.every(canBeMoved)) return [stretch];
  const bits = new EdgeMap<bigint>();
  dealt.forEach((edge, i) => bits.getOrAdd(edge, () => 1n << BigInt(i)));
  const sharesOf = new Map<BodyNode, bigint>();
  const groups = new Map<bigint, BodyNode[]>();
  for (const node of stretch) {
    let shares = 0n;
    for (const edge of node.inputs) shares |= bits.getOrAdd(edge, () => 0n);
    for (const source of sourcesOf(node)) shares |= sharesOf.get(source) ?? 0n;
    sharesOf.set(node, shares);
    if (!groups.has(shares)) groups.set(shares, []);
    groups.get(shares)!.push(node);
  }
  // Less work than a product is not worth a cluster for each share.
  const busy = [...groups].filter(([shares, nodes]) => shares && nodes.some(({ op }) => PRODUCTS.test(op.type)));
  return busy.length < 2 ? [stretch] : [...groups.values()];
}
