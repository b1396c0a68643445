// TensorFlow 1 graphs choose between training and inference with `Switch` and `Merge` around every other layer. Without
// the branches that a constant or a fed flag rules out, the layers that are left can be compiled as one.
import { Storage } from '../core/storage.js';
import type { Tensor } from '../core/tensor.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../graph/body.js';
import { flowRoleOf, isNextIteration } from '../graph/control-flow.js';
import { BoundOp } from '../kernel/bound-op.js';

/** These hand a scalar on unchanged. */
const PASSING = new Set(['Identity', 'PlaceholderWithDefault', 'Squeeze', 'Switch']);
/** Each flag doubles the plans that a body may come to have. */
const MAX_FLAGS = 4;

/** The node that each predicate of a `Switch` comes from. */
function sourcesOfPredicates({ nodes }: Body): Map<BodyNode, BodyNode> {
  const [sources, switches] = [new Map<BodyNode, BodyNode>(), new Map<BodyNode, BodyNode>()];
  const sourceOf = ({ node }: Edge): BodyNode => sources.get(node) ?? node;
  for (const node of nodes) {
    const { type, outputs } = node.op;
    if (PASSING.has(type) && outputs[0].dtype === 'bool') sources.set(node, sourceOf(node.inputs[0]));
    if (type === 'Switch' || type === 'RefSwitch') switches.set(node, sourceOf(node.inputs[1]));
  }
  return switches;
}

/** The positions of the parameters that choose branches. */
export function flagsOf(body: Body): number[] {
  const sources = new Set(sourcesOfPredicates(body).values());
  return body.parameters.flatMap((node, i) => (sources.has(node) ? [i] : [])).slice(0, MAX_FLAGS);
}

/** The output of a `Switch` that a predicate chooses. Undefined where the executor is to wait for it, or to refuse it. */
export function choiceOf(predicate: Tensor): number | undefined {
  const isPlain = predicate.dtype === 'bool' && !predicate.shape.length && !(predicate.storage instanceof Storage);
  return isPlain ? Number(predicate.elements[0]) : undefined;
}

/** Finds the edges that are dead on every run. Gives undefined where those of a loop, or of a trigger, are among them. */
function findDead(body: Body, choices: ReadonlyMap<BodyNode, number>): ((edge: Edge) => boolean) | undefined {
  const dead = new Set<BodyNode>();
  const isDead = ({ node, index }: Edge): boolean => dead.has(node) || (choices.get(node) ?? index) !== index;
  const deadFrames = new Map<unknown, boolean>();
  for (const node of body.nodes) {
    const role = flowRoleOf(node.op.type);
    const followsDead = node.controlInputs.some((source) => dead.has(source));
    if (followsDead && (role === 'merge' || role === 'trigger')) return undefined;
    const isDeadNode =
      role === 'merge'
        ? node.inputs.every((edge) => isDead(edge) || isNextIteration(edge.node.op.type))
        : followsDead || node.inputs.some(isDead);
    if (isDeadNode) dead.add(node);
    if (role !== 'enter') continue;
    if (deadFrames.get(node.op.attrs.frame_name) === !isDeadNode) return undefined;
    deadFrames.set(node.op.attrs.frame_name, isDeadNode);
  }
  const isHalfDeadLoop = (node: BodyNode): boolean =>
    node.inputs.some((edge) => isNextIteration(edge.node.op.type) && isDead(edge) !== dead.has(node));
  return body.nodes.some(isHalfDeadLoop) ? undefined : isDead;
}

/** `flags` has the choices of some parameters. Anything unusual, such as a result that is dead, leaves the body as it is. */
export function withoutUntakenBranches(body: Body, flags: ReadonlyMap<BodyNode, number | undefined>): Body {
  const choices = new Map<BodyNode, number>();
  for (const [node, source] of sourcesOfPredicates(body)) {
    const choice = source.op.type === 'Const' ? choiceOf(source.op.attrs.value as Tensor) : flags.get(source);
    if (choice !== undefined) choices.set(node, choice);
  }
  const isDead = choices.size && findDead(body, choices);
  if (!isDead || body.results.some(isDead)) return body;

  const copies = new Map<BodyNode, BodyNode>();
  for (const node of body.nodes) {
    if (isDead({ node, index: choices.get(node) ?? 0 })) continue;
    const { op, inputs, controlInputs } = node;
    const live = inputs.filter((edge) => !isDead(edge));
    const isSwitch = op.type === 'Switch' && choices.has(node);
    if (!isSwitch && live.length === inputs.length) {
      copies.set(node, { ...node, inputs: live, controlInputs: [...controlInputs] });
      continue;
    }
    if (!isSwitch && (op.type !== 'Merge' || live.length > 1 || controlInputs.length)) return body;
    // A predicate that is dead, or at fault, still is so for what it steers.
    const [steering] = live.slice(1).map((edge) => edge.node);
    if (steering?.op.type === 'Switch' && !choices.has(steering)) return body;
    copies.set(node, {
      ...node,
      op: BoundOp.of('Identity', [dtypeOfEdge(live[0])], {}, op.nodeName),
      inputs: [live[0]],
      controlInputs: controlInputs.concat(steering && !body.parameters.includes(steering) ? [steering] : []),
    });
  }

  const copyOf = (node: BodyNode): BodyNode => copies.get(node) ?? node;
  const isReplaced = (node: BodyNode): boolean => copyOf(node).op !== node.op;
  const readsChoice = ({ node, index }: Edge): boolean => index === 1 && node.op.type === 'Merge' && isReplaced(node);
  if (body.results.some(readsChoice) || [...copies.values()].some(({ inputs }) => inputs.some(readsChoice)))
    return body;
  const edgeFor = ({ node, index }: Edge): Edge => ({ node: copyOf(node), index: isReplaced(node) ? 0 : index });
  for (const { inputs, controlInputs } of copies.values()) {
    inputs.forEach((edge, i) => (inputs[i] = edgeFor(edge)));
    controlInputs.forEach((source, i) => (controlInputs[i] = copyOf(source)));
  }
  return { ...body, nodes: [...copies.values()], results: body.results.map(edgeFor) };
}
