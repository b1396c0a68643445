// With `Switch` and `Merge`, nodes can only share a cluster if they run in the same frame, and are dead together.
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { EdgeMap } from './rebuild.js';

const CONTROL_OPS = /^(?:Ref)?(Switch|Merge|Enter|Exit|NextIteration|LoopCond|ControlTrigger)$/;

export const controlKindOf = (node: BodyNode): string | undefined => CONTROL_OPS.exec(node.op.type)?.[1];

export const hasDeadness = (body: Body): boolean => body.nodes.some(controlKindOf);

/** A node runs when all of these hold. Equal sets are the same object. */
export type Conditions = readonly string[];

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
    if (!interned.has(key)) interned.set(key, conditions);
    return interned.get(key)!;
  };
  const ids = new Map<Conditions, number>();
  const idOf = (conditions: Conditions): number => ids.get(conditions) ?? ids.set(conditions, count++).get(conditions)!;
  const of = (node: BodyNode): Conditions => found.get(node) ?? always;
  const ofEdge = ({ node, index }: Edge): Conditions =>
    controlKindOf(node) === 'Switch' ? [...of(node), `${predicates.getOrAdd(node.inputs[1], () => count++)} is ${index}`] : of(node);
  const inherited = (node: BodyNode): string[] => [...node.inputs.flatMap(ofEdge), ...node.controlInputs.flatMap(of)];
  const eachIteration = (enter: BodyNode): string[] => [...inherited(enter), `in ${enter.op.attrs.frame_name as string}`];

  const atomsOf = (node: BodyNode): string[] => {
    const kind = controlKindOf(node);
    if (kind === 'Enter' && node.op.attrs.is_constant) return eachIteration(node);
    if (kind === 'Exit') return [`after ${idOf(intern(inherited(node)))}`];
    if (kind === 'Merge' && node.inputs.length === 2 && node.inputs.some((edge) => controlKindOf(edge.node) === 'NextIteration')) {
      const enter = node.inputs.find((edge) => controlKindOf(edge.node) === 'Enter');
      if (enter) return eachIteration(enter.node);
    }
    return !kind || kind === 'Switch' || kind === 'LoopCond' ? inherited(node) : [`node ${count++} runs`];
  };
  for (const node of body.nodes) found.set(node, intern(atomsOf(node)));
  return of;
}
