// The sizes of several shares seldom come together twice. Each size alone does, so the work on each is a cluster of its own.
import type { BodyNode } from '../../graph/body.js';
import { reachableFrom, sourcesOf } from '../../graph/order.js';
import { isFoldable, namesVariable } from '../lowering/evaluator.js';
import { crossesEdge } from '../lowering/operand.js';
import type { Shares } from './shares.js';

/** Stands for all shares at once. Its nodes run last, in their order. */
const LAST = -1n;

const isRead = ({ op }: BodyNode): boolean => op.type === 'ReadVariableOp' || op.type === 'ResourceGather';

/** Whether nothing but its edges says when it may run. */
const isPure = ({ op }: BodyNode): boolean => isFoldable(op) || namesVariable(op) || op.type === 'NoOp';

const canLeave = ({ op }: BodyNode): boolean => op.outputs.every(({ dtype }) => crossesEdge(dtype, false));

/** Groups the nodes by the shares that they work on. An edge only leads to a group with more, so there is no cycle. */
export function splitByShares(stretch: BodyNode[], shares: Shares): BodyNode[][] {
  const bitsOf = new Map<BodyNode, bigint>();
  const groups = new Map<bigint, BodyNode[]>();
  /** What the nodes that may change state have been given, which includes the handles of their variables. */
  const touched = new Set<BodyNode>();
  for (const node of stretch) {
    const own = shares.ofInputs(node).reduce((bits, share) => bits | (1n << BigInt(share)), 0n);
    let bits = sourcesOf(node).reduce((all, source) => all | (bitsOf.get(source) ?? 0n), own);
    if (!isPure(node) && !isRead(node)) for (const edge of node.inputs) touched.add(edge.node);
    const canMove = canLeave(node) && (isRead(node) ? !touched.has(node.inputs[0].node) : isPure(node));
    if (!canMove || (bits && !own)) bits = LAST;
    bitsOf.set(node, bits);
    if (!groups.has(bits)) groups.set(bits, []);
    groups.get(bits)!.push(node);
  }
  const groupsBefore = (bits: bigint): bigint[] =>
    (groups.get(bits) ?? []).flatMap(sourcesOf).flatMap((source) => bitsOf.get(source) ?? []);
  const upToLast = reachableFrom([LAST], groupsBefore);
  const mayReadLate = (node: BodyNode): boolean =>
    isRead(node) && touched.has(node.inputs[0].node) && !upToLast.has(bitsOf.get(node)!);
  const busy = [...groups.keys()].filter((bits) => bits > 0n);
  return busy.length < 2 || stretch.some(mayReadLate) ? [stretch] : [...groups.values()];
}
