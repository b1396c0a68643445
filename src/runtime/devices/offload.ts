// Rewrites a body so that some of its nodes run on plug-ins' devices. Their tensors never reach a node of the host
// without a download, and are freed after their last use.
import { locate } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { describeNode } from '../../graph/names.js';
import { sourcesOf } from '../../graph/order.js';
import { BoundOp } from '../../kernel/bound-op.js';
import type { ClusterNode } from '../body-call.js';
import { isInHostMemory } from './device.js';
import type { PluginDevice } from './plugin-device.js';

type Placement = ReadonlyMap<BodyNode, PluginDevice<unknown>>;

function clusterNode(name: string, op: BoundOp, inputs: Edge[], run: ClusterNode['run']): ClusterNode {
  return { name, op, device: '', inputs, controlInputs: [], run };
}

function deviceNode({ name, op }: BodyNode, device: PluginDevice<unknown>): ClusterNode {
  return clusterNode(name, op, [], (inputs, environment, observe) => {
    const startMs = observe ? performance.now() : 0;
    try {
      const outputs = device.computeOwned(op, inputs, environment);
      observe?.({ name, kind: op.type, compiled: false, startMs, durationMs: performance.now() - startMs });
      return outputs;
    } catch (error) {
      throw locate(error, describeNode(name, op.type));
    }
  });
}

/** One output of a node on a device, and the nodes that read it there. */
class DeviceOutput {
  readonly readers: BodyNode[] = [];
  isResult = false;
  download: ClusterNode | undefined;

  constructor(
    readonly edge: Edge,
    readonly device: PluginDevice<unknown>,
  ) {}

  onHost(): Edge {
    if (!this.download) {
      const { name, op } = this.edge.node;
      const identity = BoundOp.of('Identity', [op.outputs[this.edge.index].dtype]);
      this.download = clusterNode(name, identity, [this.edge], ([tensor]) =>
        isInHostMemory(tensor) ? [tensor] : async (): Promise<Tensor[]> => [await tensor.toHost()],
      );
      this.readers.push(this.download);
    }
    return { node: this.download, index: 0 };
  }

  /** The node that frees it, once all that read it have run. */
  release(): BodyNode {
    const node = clusterNode(this.edge.node.name, BoundOp.of('NoOp', []), [this.edge], ([tensor]) => {
      this.device.release(tensor);
      return [];
    });
    for (const reader of this.readers) node.controlInputs.push(reader);
    return node;
  }
}

/** Puts each download just before its first reader, and each release just after the last. */
function inOrder(nodes: readonly BodyNode[], outputs: readonly DeviceOutput[]): BodyNode[] {
  const downloads = new Set<BodyNode>(outputs.flatMap((output) => output.download ?? []));
  const ordered: BodyNode[] = [];
  for (const node of nodes) {
    for (const edge of node.inputs) if (downloads.delete(edge.node)) ordered.push(edge.node);
    ordered.push(node);
  }
  for (const download of downloads) ordered.push(download);
  const positions = new Map(ordered.map((node, position) => [node, position]));
  const groups = ordered.map((node) => [node]);
  for (const output of outputs.filter(({ isResult }) => !isResult)) {
    const last = output.readers.reduce(
      (at, reader) => Math.max(at, positions.get(reader)!),
      positions.get(output.edge.node)!,
    );
    groups[last].push(output.release());
  }
  return groups.flat();
}

/** Makes all of `nodes` follow a wait, so that a synchronous run fails before any of them has had an effect. */
export function waitFirst(nodes: readonly BodyNode[], parameters: readonly BodyNode[], name: string): BodyNode {
  const op = new BoundOp({ name: '_Wait', inputs: [], outputs: [], attrs: [], stateful: true }, {}, name);
  const gate = clusterNode(name, op, [], () => async () => []);
  const given = new Set(parameters);
  for (const node of nodes) if (sourcesOf(node).every((source) => given.has(source))) node.controlInputs.push(gate);
  return gate;
}

export function offload(body: Body, placement: Placement, keepResults: boolean): Body {
  const copies = new Map<BodyNode, BodyNode>();
  const outputs = new Map<BodyNode, DeviceOutput[]>();
  for (const node of body.nodes) {
    const device = placement.get(node);
    const copy = device ? deviceNode(node, device) : { ...node, inputs: [], controlInputs: [] };
    copies.set(node, copy);
    if (device)
      outputs.set(
        node,
        node.op.outputs.map((_, index) => new DeviceOutput({ node: copy, index }, device)),
      );
  }
  const copyOf = (node: BodyNode): BodyNode => copies.get(node) ?? node;
  const outputAt = ({ node, index }: Edge): DeviceOutput | undefined => outputs.get(node)?.[index];
  const onHost = (edge: Edge): Edge => outputAt(edge)?.onHost() ?? { node: copyOf(edge.node), index: edge.index };

  for (const [node, copy] of copies) {
    for (const edge of node.inputs) {
      const output = outputAt(edge);
      const isNear = output !== undefined && output.device === placement.get(node);
      if (isNear) output.readers.push(copy);
      copy.inputs.push(isNear ? output.edge : onHost(edge));
    }
    for (const source of node.controlInputs) copy.controlInputs.push(copyOf(source));
  }
  const results = body.results.map((edge) => {
    const output = keepResults ? outputAt(edge) : undefined;
    if (output) output.isResult = true;
    return output?.edge ?? onHost(edge);
  });

  const deviceOutputs = [...outputs.values()].flat();
  const nodes = inOrder([...copies.values()], deviceOutputs);
  const waited = deviceOutputs.find((output) => output.download);
  if (waited) nodes.unshift(waitFirst(nodes, body.parameters, waited.edge.node.name));
  return { name: body.name, parameters: body.parameters, nodes, results };
}
