// Which nodes share a cluster: those of one level, which run under the same conditions.
import { dtypeOfEdge, type Body, type BodyNode } from '../../graph/body.js';
import { sourcesOf } from '../../graph/order.js';
import { isFoldable } from '../lowering/evaluator.js';
import { conditionsOfNodes, roleOf, type Conditions } from './deadness.js';
import { Origin } from './eligibility.js';

interface Place {
  level: number;
  /** Undefined for a node that is in no cluster. */
  readonly conditions: Conditions | undefined;
}

const MADE_LATE = /^(TensorList(Reserve|FromTensor)|EmptyTensorList|StatelessRandomGetKeyCounter)$/;

/** A path that enters a cluster from outside raises the level, so no path can leave a cluster and come back. */
const riseBetween = (source: Place, user: Place): number =>
  user.conditions && user.conditions !== source.conditions ? 1 : 0;

const isRead = ({ op }: BodyNode): boolean => op.type === 'ReadVariableOp';

/** The reads of variables, and what is computed from those and from constants alone. */
function fromVariables({ nodes }: Body, originOf: (node: BodyNode) => Origin): Set<BodyNode> {
  const found = new Set<BodyNode>();
  for (const node of nodes) {
    const follows =
      node.inputs.some((edge) => found.has(edge.node)) &&
      node.inputs.every((edge) => found.has(edge.node) || originOf(edge.node) === Origin.Constant);
    if (isRead(node) || (follows && isFoldable(node.op))) found.add(node);
  }
  return found;
}

export function findStretches(
  body: Body,
  isEligible: (node: BodyNode) => boolean,
  originOf: (node: BodyNode) => Origin,
): BodyNode[][] {
  const conditionsOf = conditionsOfNodes(body);
  const places = new Map<BodyNode, Place>();
  const placesBefore = (node: BodyNode): Place[] =>
    sourcesOf(node)
      .filter((source) => roleOf(source) !== 'next' && places.has(source))
      .map((source) => places.get(source)!);
  for (const node of body.nodes) {
    const place = { level: 0, conditions: isEligible(node) ? conditionsOf(node) : undefined };
    for (const source of placesBefore(node))
      place.level = Math.max(place.level, source.level + riseBetween(source, place));
    places.set(node, place);
  }

  // A list or a random key cannot leave its cluster, so it is made as late as can be: with what uses it.
  // So is a variable's value, which would otherwise be copied out of one cluster and into the next.
  const movable = fromVariables(body, originOf);
  const latest = new Map<Place, number>();
  /** By handle: a read stays before whatever comes later in the list and may write, even with no edge between them. */
  const latestRead = new Map<BodyNode, number>();
  for (const node of body.nodes.toReversed()) {
    const place = places.get(node)!;
    if (place.conditions && (movable.has(node) || MADE_LATE.test(node.op.type))) {
      const bound = (isRead(node) ? latestRead.get(node.inputs[0].node) : undefined) ?? Infinity;
      place.level = Math.max(place.level, Math.min(latest.get(place) ?? 0, bound));
    }
    for (const edge of isRead(node) ? [] : node.inputs) {
      if (dtypeOfEdge(edge) !== 'resource') continue;
      const level = place.conditions ? place.level : place.level - 1;
      latestRead.set(edge.node, Math.min(latestRead.get(edge.node) ?? Infinity, level));
    }
    for (const source of placesBefore(node)) {
      latest.set(source, Math.min(latest.get(source) ?? Infinity, place.level - riseBetween(source, place)));
    }
  }

  const stretches = new Map<Conditions, Map<number, BodyNode[]>>();
  for (const [node, { level, conditions }] of places) {
    if (!conditions) continue;
    if (!stretches.has(conditions)) stretches.set(conditions, new Map());
    const levels = stretches.get(conditions)!;
    if (!levels.has(level)) levels.set(level, []);
    levels.get(level)!.push(node);
  }
  return [...stretches.values()].flatMap((levels) => [...levels].sort(([a], [b]) => a - b).map(([, nodes]) => nodes));
}
