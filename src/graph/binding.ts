// From a NodeDef to the op that runs.
import type { DType } from '../core/dtype.js';
import { currentMeter } from '../core/meter.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { BoundOp } from '../kernel/bound-op.js';
import { findOpDef } from '../kernel/registry.js';
import { completeAttrs, type Port } from '../kernel/signature.js';
import { attrFromProto } from '../proto/attr-proto.js';
import type { AttrValue, NodeDef } from '../proto/generated/messages.js';
import type { Attr, Attrs, OpDef } from '../proto/op-def.js';
import type { Body, BodyNode, Edge } from './body.js';
import { describeNode } from './names.js';
import { sortTopologically } from './order.js';

/** A constant is decoded once, however many sessions and instances of its function use it. */
const constants = new WeakMap<AttrValue, Tensor>();

export function decodeAttr(value: AttrValue, placeholders?: Attrs): Attr {
  if (value.value.case !== 'tensor') return attrFromProto(value, placeholders);
  if (!constants.has(value)) constants.set(value, attrFromProto(value) as Tensor);
  return constants.get(value)!;
}

/** Nodes that were read from one file share their attrs where those are the same. These ops never run. */
const boundAttrs = new WeakMap<NodeDef['attr'], BoundOp>();

/** Like TensorFlow, this fills in defaults, and ignores attrs that `def` does not declare. */
export function bindNode(node: NodeDef, def: OpDef, placeholders?: Attrs): BoundOp {
  let alike = boundAttrs.get(node.attr);
  if (placeholders || alike?.def !== def) {
    // Its constants last as long as the graph does.
    alike = currentMeter().keep(() => bind(node, def, placeholders)).value;
    if (!placeholders) boundAttrs.set(node.attr, alike);
  }
  return alike.copy(node.name);
}

function bind(node: NodeDef, def: OpDef, placeholders?: Attrs): BoundOp {
  let place = '';
  try {
    const attrs = Object.create(null) as Record<string, Attr>;
    for (const { name } of def.attrs) {
      place = name;
      if (Object.hasOwn(node.attr, name)) attrs[name] = decodeAttr(node.attr[name], placeholders);
    }
    place = '';
    return new BoundOp(def, completeAttrs(def, attrs), node.name);
  } catch (error) {
    throw locate(error, describeNode(node.name, node.op) + (place && `, attr '${place}'`));
  }
}

/** The call that a node stands for when its op is a function of the library. */
export function asCall({ def, attrs, inputs, outputTypes, nodeName }: BoundOp): BoundOp {
  return BoundOp.of(
    def.stateful ? 'StatefulPartitionedCall' : 'PartitionedCall',
    inputs.map((port) => port.dtype),
    { Tout: outputTypes, f: { name: def.name, attrs } },
    nodeName,
  );
}

export function bodyNode(op: BoundOp, device = ''): BodyNode {
  return { name: op.nodeName, op, device, inputs: [], controlInputs: [] };
}

export function parameterNode(name: string, dtype: DType, index: number): BodyNode {
  return bodyNode(new BoundOp(findOpDef('_Arg')!, { T: dtype, index }, name));
}

/** One end of an edge, as the other end sees it. The port is undefined where the op is unknown. */
export interface Source {
  readonly name: string;
  readonly port: Port | undefined;
}

export function checkSources(op: BoundOp, sources: readonly Source[]): void {
  const refuse = (reason: string): never => {
    throw invalidArgument(`${describeNode(op.nodeName, op.type)}: ${reason}`);
  };
  if (sources.length !== op.inputs.length) refuse(`expected ${op.inputs.length} inputs, but got ${sources.length}`);
  op.inputs.forEach(({ arg, dtype }, i) => {
    const { name, port } = sources[i];
    if (!port) return;
    if (port.dtype !== dtype) refuse(`input ${i} ('${arg.name}') must be ${dtype}, but '${name}' is ${port.dtype}`);
    if (arg.isRef && !port.arg.isRef) refuse(`input ${i} ('${arg.name}') must be a variable, but '${name}' is a value`);
  });
}

/** Checks the edges of `nodes`, and puts them in order. */
export function assembleBody(name: string, parameters: BodyNode[], nodes: BodyNode[], results: Edge[]): Body {
  for (const { op, inputs } of nodes) {
    checkSources(
      op,
      inputs.map(({ node, index }) => ({ name: node.name, port: node.op.outputs[index] })),
    );
  }
  return { name, parameters, nodes: sortTopologically(nodes), results };
}
