// A lap is several iterations of a loop's body, one after another in one body.
import { isInteger } from '../../core/dtype.js';
import { scalar } from '../../core/values.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import { reachableFrom, sourcesOf } from '../../graph/order.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { isSelfContained } from '../../kernel/purity.js';
import { unconnected } from '../clusters/rebuild.js';
import { isConstant, passesOn } from '../lowering/script.js';
import { isCounter } from './counting.js';

export interface Lap {
  readonly body: Body;
  /** The ops on lists, and all that finds the items to read. With those out of its way, the rest is one cluster. */
  readonly errands: ReadonlySet<BodyNode>;
}

const LIST_OPS = /^(TensorList\w+|EmptyTensorList|AddN|ZerosLike|Identity)$/;
const LIST_READS = /^TensorList(GetItem|PopBack)$/;
const CHANGE_NOTHING = /^(Identity|NoOp|ReadVariableOp|ResourceGather)$/;

const isOnLists = ({ op }: BodyNode): boolean =>
  LIST_OPS.test(op.type) && [...op.inputs, ...op.outputs].some(({ dtype }) => dtype === 'variant');

/** Iterations that change no state may be interleaved. */
export const isWithoutEffects = ({ nodes }: Body): boolean =>
  nodes.every((node) => isSelfContained(node.op) || isOnLists(node) || CHANGE_NOTHING.test(node.op.type));

/** With no control edges, and nothing that the results do not need. */
function repeated(body: Body, times: number): { lap: Body; counts: BodyNode[] } {
  const nodes: BodyNode[] = [];
  const counts: BodyNode[] = [];
  const add = (node: BodyNode): Edge => ({ node: nodes[nodes.push(node) - 1], index: 0 });
  const countedOn = (from: Edge, by: number): Edge => {
    const dtype = dtypeOfEdge(from);
    const addOp = (op: BoundOp, inputs: Edge[]): Edge => add({ ...unconnected(from.node), op, inputs });
    const step = addOp(BoundOp.of('Const', [], { dtype, value: scalar(dtype, by) }), []);
    const count = addOp(BoundOp.of('AddV2', [dtype, dtype]), [from, step]);
    counts.push(count.node);
    return count;
  };
  const first = body.parameters.map((node) => ({ node, index: 0 }));
  const copies = new Map(body.nodes.filter(isConstant).map((node) => [node, add(unconnected(node))]));
  const edgeFor = ({ node, index }: Edge): Edge => {
    const copy = copies.get(node)!;
    return { node: copy.node, index: copy.index + index };
  };
  const counters = body.results.map((_, i) => isCounter(body, i));
  let variables: Edge[] = first;
  for (let done = 1; done <= times; done++) {
    body.parameters.forEach((node, i) => copies.set(node, variables[i]));
    for (const node of body.nodes) {
      if (passesOn(node)) copies.set(node, edgeFor(node.inputs[0]));
      else if (!isConstant(node)) copies.set(node, add({ ...unconnected(node), inputs: node.inputs.map(edgeFor) }));
    }
    variables = body.results.map((edge, i) => (counters[i] ? countedOn(first[i], done) : edgeFor(edge)));
  }
  const needed = reachableFrom(
    variables.map((edge) => edge.node),
    sourcesOf,
  );
  return { lap: { ...body, nodes: nodes.filter((node) => needed.has(node)), results: variables }, counts };
}

/** Undefined where what an iteration reads from a list depends on the arithmetic of those before. */
export function lapOf(body: Body, iterations: number): Lap | undefined {
  const { lap, counts } = repeated(body, iterations);
  const beforeReads = reachableFrom(
    lap.nodes.filter(({ op }) => LIST_READS.test(op.type)),
    sourcesOf,
  );
  const isErrand = (node: BodyNode): boolean =>
    isOnLists(node) || node.op.type === 'ZerosLike' || node.op.outputs.every(({ dtype }) => isInteger(dtype));
  const finding = lap.nodes.filter((node) => beforeReads.has(node) && !isConstant(node));
  if (!finding.every(isErrand)) return undefined;
  return { body: lap, errands: new Set([...finding, ...counts, ...lap.nodes.filter(isOnLists)]) };
}
