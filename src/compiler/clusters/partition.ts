// Replaces each stretch of eligible nodes in a body by one node.
import { charge } from '../../core/meter.js';
import { parameterNode } from '../../graph/binding.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import { sortTopologically } from '../../graph/order.js';
import type { ClusterNode } from '../../runtime/body-call.js';
import { callsFunctions } from '../lowering/evaluator.js';
import { findLowering, isComputedInFloats } from '../lowering/lowering.js';
import { sharesIn, splitByShares, type Shares } from '../shares/index.js';
import { Origin } from './eligibility.js';
import { leavePlain } from './plain-reasons.js';
import { clusterNode, EdgeMap, unconnected } from './rebuild.js';
import { findStretches } from './stretches.js';

/** What a cluster's nodes, parameters and results were in the body that it is taken from. */
export interface Extracted {
  readonly members: readonly BodyNode[];
  readonly inputs: readonly Edge[];
  readonly results: readonly Edge[];
  readonly shares: Shares | undefined;
}

export interface Partitioner {
  isEligible(node: BodyNode): boolean;
  originOf(node: BodyNode): Origin;
  whyPlain(node: BodyNode): string;
  /** `origins` are those of the body's parameters. */
  compile(body: Body, origins: readonly Origin[], extracted: Extracted): ClusterNode['run'];
  readonly borrowingsOf?: (body: Body, origins: readonly Origin[]) => ClusterNode['borrows'];
}

/** Fewer operations on integers and booleans than this are as quick on the plain path. */
const LEAST_INTEGER_OPS = 4;
/** What a cluster and each of its nodes take of the engine's heap, once it is compiled. */
const [BYTES_PER_CLUSTER, BYTES_PER_MEMBER] = [14_000, 2_000];
const SOURCES = new Set(['Const', 'VarHandleOp', 'ReadVariableOp', 'Identity', 'NoOp']);

function isWorthCompiling(nodes: readonly BodyNode[], originOf: (node: BodyNode) => Origin): boolean {
  // Folding them here gives a later cluster the same tensor on every run, which it can then treat as a constant.
  if (
    nodes.some(
      (node) =>
        originOf(node) === Origin.Constant && !SOURCES.has(node.op.type) && node.op.outputs[0]?.dtype === 'float32',
    )
  )
    return true;
  const isWork = (node: BodyNode): boolean =>
    callsFunctions(node.op) ||
    (originOf(node) === Origin.Data && (!findLowering(node.op)?.isFree || node.op.type === 'Transpose'));
  const work = nodes.filter(isWork);
  const hasFloats = ({ op }: BodyNode): boolean =>
    [...op.inputs, ...op.outputs].some(({ dtype }) => isComputedInFloats(dtype));
  return work.length >= LEAST_INTEGER_OPS || work.some((node) => hasFloats(node) || node.op.type.includes('MatMul'));
}

/** One stretch, as a body of its own and as the node that stands for it. */
class Extraction {
  readonly inputs: Edge[] = [];
  readonly controlInputs = new Set<BodyNode>();
  readonly results: Edge[] = [];
  readonly #parameters: BodyNode[] = [];
  readonly #copies = new Map<BodyNode, BodyNode>();
  readonly #resultIndices = new EdgeMap<number>();

  constructor(private readonly members: readonly BodyNode[]) {
    const parameterFor = new EdgeMap<BodyNode>();
    const addParameter = (edge: Edge): BodyNode => {
      this.#parameters.push(parameterNode(edge.node.name, dtypeOfEdge(edge), this.inputs.push(edge) - 1));
      return this.#parameters.at(-1)!;
    };
    for (const member of members) {
      const copy = unconnected(member);
      for (const edge of member.inputs) {
        const inside = this.#copies.get(edge.node);
        copy.inputs.push(
          inside
            ? { node: inside, index: edge.index }
            : { node: parameterFor.getOrAdd(edge, () => addParameter(edge)), index: 0 },
        );
      }
      for (const source of member.controlInputs) {
        if (this.#copies.has(source)) copy.controlInputs.push(this.#copies.get(source)!);
        else this.controlInputs.add(source);
      }
      this.#copies.set(member, copy);
    }
  }

  /** Which of the cluster's outputs a member's output is. */
  export(edge: Edge): number {
    return this.#resultIndices.getOrAdd(edge, () => this.results.push(edge) - 1);
  }

  toNode({ originOf, compile, borrowingsOf }: Partitioner, shares: Shares | undefined): ClusterNode {
    const nodes = [...this.#copies.values()];
    const { name } = nodes.at(-1)!;
    const origins = this.inputs.map((edge) => originOf(edge.node));
    const { members, inputs, results } = this;
    const copied = results.map(({ node, index }) => ({ node: this.#copies.get(node)!, index }));
    const body = { name, parameters: this.#parameters, nodes, results: copied };
    const run = compile(body, origins, { members, inputs, results, shares });
    const node = clusterNode(name, inputs.map(dtypeOfEdge), results.map(dtypeOfEdge), run);
    return { ...node, borrows: borrowingsOf?.(body, origins) };
  }
}

export function partition(body: Body, partitioner: Partitioner): Body {
  const shares = sharesIn(body, partitioner.originOf);
  const stretches = findStretches(body, partitioner.isEligible, partitioner.originOf)
    .flatMap((nodes) => (shares ? splitByShares(nodes, shares) : [nodes]))
    .filter((nodes) => isWorthCompiling(nodes, partitioner.originOf));
  for (const { length } of stretches) charge(0, BYTES_PER_CLUSTER + length * BYTES_PER_MEMBER);
  const extractions = stretches.map((members) => new Extraction(members));
  const extractionOf = new Map(
    stretches.flatMap((members, i) => members.map((member) => [member, extractions[i]] as const)),
  );
  const outside = body.nodes.filter((node) => !extractionOf.has(node));
  leavePlain(outside, partitioner.whyPlain);
  if (!stretches.length) return body;
  const survivors = [...outside, ...extractions];

  const indexOf = (edge: Edge): number => extractionOf.get(edge.node)?.export(edge) ?? edge.index;
  for (const edges of [body.results, ...survivors.map((survivor) => survivor.inputs)]) edges.forEach(indexOf);
  const rebuilt = new Map(
    survivors.map((old) => [old, old instanceof Extraction ? old.toNode(partitioner, shares) : unconnected(old)]),
  );
  const nodeFor = (node: BodyNode): BodyNode => rebuilt.get(extractionOf.get(node) ?? node) ?? node;
  const edgeFor = (edge: Edge): Edge => ({ node: nodeFor(edge.node), index: indexOf(edge) });
  for (const [old, node] of rebuilt) {
    for (const edge of old.inputs) node.inputs.push(edgeFor(edge));
    for (const source of new Set([...old.controlInputs].map(nodeFor))) node.controlInputs.push(source);
  }
  return { ...body, nodes: sortTopologically([...rebuilt.values()]), results: body.results.map(edgeFor) };
}
