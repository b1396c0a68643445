// A reference cannot enter a cluster. So a TensorFlow 1 training step is written again with the ops of resource
// variables, on handles to the very same cells.
import type { Tensor } from '../../core/tensor.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import { sourcesOf } from '../../graph/order.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { findOpDef } from '../../kernel/registry.js';
import { AnonymousHandle } from '../../kernel/resources.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { hasBuiltInOp } from '../../proto/op-def.js';
import { hasDeadness } from './deadness.js';
import { clusterNode, unconnected } from './rebuild.js';

const isVariable = ({ op }: BodyNode): boolean => /^Variable(V2)?$/.test(op.type);
const isOptimizer = ({ op }: BodyNode): boolean => /^(Sparse)?Apply/.test(op.type) && hasBuiltInOp(op.type);
const isUpdate = (node: BodyNode): boolean =>
  isOptimizer(node) || /^(Assign(Add|Sub)?|Scatter(Add|Sub))$/.test(node.op.type);
const hasReferences = ({ op }: BodyNode): boolean => [...op.inputs, ...op.outputs].some(({ arg }) => arg.isRef);

const handles = new WeakMap<VariableCell, Tensor[]>();

function handleNode({ name, op }: BodyNode): BodyNode {
  return clusterNode(name, [], ['resource'], (_, environment) => {
    const cell = op.compute([], environment)[0] as VariableCell;
    if (!handles.has(cell)) {
      const handle = new AnonymousHandle('variable', [], cell.name);
      handle.resource = cell;
      handles.set(cell, [handle.toTensor()]);
    }
    return handles.get(cell)!;
  });
}

function resourceForm({ type, attrs, inputs, nodeName }: BoundOp): BoundOp {
  const def = findOpDef(type.startsWith('Assign') ? `${type}VariableOp` : `Resource${type}`)!;
  const given: BoundOp['attrs'] = { ...attrs, dtype: attrs.T };
  const kept = def.attrs.filter(({ name }) => name in given).map(({ name }) => [name, given[name]]);
  const types = inputs.map(({ arg, dtype }) => (arg.isRef ? 'resource' : dtype));
  return BoundOp.of(def.name, types, Object.fromEntries(kept), nodeName);
}

export function withoutReferences(body: Body): Body {
  const canRewrite = (node: BodyNode): boolean => isVariable(node) || isUpdate(node) || !hasReferences(node);
  if (!body.nodes.some(isOptimizer) || hasDeadness(body) || !body.nodes.every(canRewrite)) return body;
  const nodes: BodyNode[] = [];
  const copies = new Map<BodyNode, BodyNode>();
  /** For each node that gives a reference. */
  const handleOf = new Map<BodyNode, Edge>();
  const copyOf = (node: BodyNode): BodyNode => copies.get(node) ?? node;
  // A reference is read when its user runs, which is after all that the user waits for.
  const valueOf = (edge: Edge, after: readonly BodyNode[]): Edge => {
    const handle = handleOf.get(edge.node);
    if (!handle) return { node: copyOf(edge.node), index: edge.index };
    const op = BoundOp.of('ReadVariableOp', ['resource'], { dtype: dtypeOfEdge(edge) }, edge.node.name);
    const controlInputs = [...new Set(after)].flatMap((source) => copies.get(source) ?? []);
    nodes.push({ ...unconnected(edge.node), op, inputs: [handle], controlInputs });
    return { node: nodes.at(-1)!, index: 0 };
  };
  for (const old of body.nodes) {
    const node = isVariable(old)
      ? handleNode(old)
      : { ...unconnected(old), op: isUpdate(old) ? resourceForm(old.op) : old.op };
    for (const source of old.controlInputs) node.controlInputs.push(copyOf(source));
    old.inputs.forEach((edge, i) => {
      if (!old.op.inputs[i].arg.isRef) return node.inputs.push(valueOf(edge, sourcesOf(old)));
      if (isUpdate(edge.node)) node.controlInputs.push(copyOf(edge.node));
      return node.inputs.push(handleOf.get(edge.node)!);
    });
    if (hasReferences(old)) handleOf.set(old, isVariable(old) ? { node, index: 0 } : node.inputs[0]);
    copies.set(old, node);
    nodes.push(node);
  }
  const updates = body.nodes.filter(isUpdate);
  const results = body.results.map((edge) => valueOf(edge, updates));
  return { ...body, nodes, results };
}
