// With `Switch` and `Merge`, nodes can only share a cluster if they run in the same frame, and are dead together.
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { flowRoleOf, type FlowRole } from '../../graph/control-flow.js';
import { EdgeMap } from './rebuild.js';

export const roleOf = (node: BodyNode): FlowRole | undefined => flowRoleOf(node.op.type);

export const hasDeadness = (body: Body): boolean => body.nodes.some(roleOf);

/** A node runs when all of these hold. Equal sets are the same object. */
export type Conditions = readonly string[];

/** A larger set becomes one condition, or switches within switches would take quadratic time and memory. */
const MAX_CONDITIONS = 16;

export function conditionsOfNodes(body: Body): (node: BodyNode) => Conditions {
  const always: Conditions = [];
  if (!hasDeadness(body)) return () => always;
  const interned = new Map<string, Conditions>([['[]', always]]);
  const found = new Map<BodyNode, Conditions>();
  const predicates = new EdgeMap<number>();
  let count = 0;

  const intern = (atoms: readonly string[]): Conditions => {
    const conditions = [...new Set(atoms)].sort();
    const key = JSON.stringify(conditions);
    if (!interned.has(key))
      interned.set(key, conditions.length > MAX_CONDITIONS ? intern([`all of ${count++}`]) : conditions);
    return interned.get(key)!;
  };
  const ids = new Map<Conditions, number>();
  const idOf = (conditions: Conditions): number => ids.get(conditions) ?? ids.set(conditions, count++).get(conditions)!;
  const of = (node: BodyNode): Conditions => found.get(node) ?? always;
  const ofEdge = ({ node, index }: Edge): Conditions =>
    roleOf(node) === 'switch'
      ? [...of(node), `${predicates.getOrAdd(node.inputs[1], () => count++)} is ${index}`]
      : of(node);
  const inherited = (node: BodyNode): string[] => [...node.inputs.flatMap(ofEdge), ...node.controlInputs.flatMap(of)];
  const eachIteration = (enter: BodyNode): string[] => [
    ...inherited(enter),
    `in ${enter.op.attrs.frame_name as string}`,
  ];

  const atomsOf = (node: BodyNode): string[] => {
    const kind = roleOf(node);
    if (kind === 'enter' && node.op.attrs.is_constant) return eachIteration(node);
    if (kind === 'exit') return [`after ${idOf(intern(inherited(node)))}`];
    if (kind === 'merge' && node.inputs.length === 2 && node.inputs.some((edge) => roleOf(edge.node) === 'next')) {
      const enter = node.inputs.find((edge) => roleOf(edge.node) === 'enter');
      if (enter) return eachIteration(enter.node);
    }
    return !kind || kind === 'switch' ? inherited(node) : [`node ${count++} runs`];
  };
  for (const node of body.nodes) found.set(node, intern(atomsOf(node)));
  return of;
}
