// Layers that share a feature each prepare it again. A cluster computes equal things once, but the executor would not.
import { Tensor } from '../../core/tensor.js';
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { isPure } from '../../kernel/purity.js';
import { hasLowering } from '../lowering/lowering.js';
import { hasDeadness } from './deadness.js';
import { unconnected } from './rebuild.js';
import { LEAST_NODES } from './streamline.js';

/** A larger constant is the same as another only if it is the same tensor. */
const MOST_TO_COMPARE = 16;

function hasAlikePlainOps({ nodes }: Body): boolean {
  const plain = nodes.filter(({ op }) => op.inputs.length && !hasLowering(op.type) && isPure(op));
  return new Set(plain.map(({ op }) => op.type)).size < plain.length;
}

/** Equal only for equal attrs. */
function keyOf(attr: unknown, numberOf: (thing: object) => number): string {
  if (typeof attr === 'string') return JSON.stringify(attr);
  if (typeof attr !== 'object' || !attr) return Object.is(attr, -0) ? '-0' : String(attr);
  if (Array.isArray(attr) || attr instanceof Uint8Array)
    return `[${Array.from(attr, (item) => keyOf(item, numberOf))}]`;
  if (!(attr instanceof Tensor && attr.size <= MOST_TO_COMPARE)) return `#${numberOf(attr)}`;
  return `${attr.dtype}[${attr.shape}]${keyOf(Array.from(attr.elements as ArrayLike<unknown>), numberOf)}`;
}

/** Of the nodes that compute the same from the same, and wait for the same, the first stands for all. */
export function withoutRepeats(body: Body): Body {
  if (body.nodes.length < LEAST_NODES || !hasAlikePlainOps(body) || hasDeadness(body)) return body;
  const numbers = new Map<object, number>();
  const numberOf = (thing: object): number => numbers.get(thing) ?? numbers.set(thing, numbers.size).size - 1;
  const firsts = new Map<string, BodyNode>();
  const copies = new Map<BodyNode, BodyNode>();
  const copyOf = (node: BodyNode): BodyNode => copies.get(node) ?? node;
  const edgeFor = ({ node, index }: Edge): Edge => ({ node: copyOf(node), index });
  const nodes: BodyNode[] = [];
  for (const old of body.nodes) {
    const node = {
      ...unconnected(old),
      inputs: old.inputs.map(edgeFor),
      controlInputs: [...new Set(old.controlInputs.map(copyOf))],
    };
    const { op, device, inputs, controlInputs } = node;
    const sources = inputs.map((edge) => `${numberOf(edge.node)}:${edge.index}`);
    const key = isPure(op)
      ? `${op.type} ${op.def.attrs.map(({ name }) => keyOf(op.attrs[name], numberOf))} ${sources} ${controlInputs.map(numberOf)} ${device}`
      : `${numberOf(node)}`;
    if (!firsts.has(key)) firsts.set(key, nodes[nodes.push(node) - 1]);
    copies.set(old, firsts.get(key)!);
  }
  return { ...body, nodes, results: body.results.map(edgeFor) };
}
