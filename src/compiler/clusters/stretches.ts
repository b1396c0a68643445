// Which nodes share a cluster: those of one level, which run under the same conditions.
import type { Body, BodyNode } from '../../graph/body.js';
import { sourcesOf } from '../../graph/order.js';
import { conditionsOfNodes, roleOf, type Conditions } from './deadness.js';

interface Place {
  level: number;
  /** Undefined for a node that is in no cluster. */
  readonly conditions: Conditions | undefined;
}

const MADE_LATE = /^(TensorList(Reserve|FromTensor)|EmptyTensorList|StatelessRandomGetKeyCounter)$/;

/** A path that enters a cluster from outside raises the level, so no path can leave a cluster and come back. */
const riseBetween = (source: Place, user: Place): number =>
  user.conditions && user.conditions !== source.conditions ? 1 : 0;

export function findStretches(body: Body, isEligible: (node: BodyNode) => boolean): BodyNode[][] {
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
  const latest = new Map<Place, number>();
  for (const node of body.nodes.toReversed()) {
    const place = places.get(node)!;
    if (place.conditions && MADE_LATE.test(node.op.type)) place.level = latest.get(place) ?? place.level;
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
