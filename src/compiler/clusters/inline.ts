// Replaces calls by the functions that they call, so that clusters can span them.
import { HEAP_COST } from '../../core/census.js';
import { charge } from '../../core/meter.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import type { FunctionAttr } from '../../proto/op-def.js';
import type { FunctionResolver } from '../../runtime/body-call.js';
import { hasDeadness } from './deadness.js';
import { identityNode, noOpNode, unconnected } from './rebuild.js';

/** Bounds on nested calls, which can multiply a graph's size. */
const MAX_DEPTH = 24;
const MAX_NODES = 500_000;

/** Where the users of an old node find its outputs, and what its control dependants wait for. */
interface Replacement {
  readonly output: (index: number) => Edge;
  readonly done: BodyNode;
}

/** Undefined for a function that cannot be instantiated: the executor reports that, if it comes to the call. */
export function tryResolve(resolve: FunctionResolver, callee: FunctionAttr): Body | undefined {
  try {
    return resolve(callee);
  } catch {
    return undefined;
  }
}

const mayTouchState = ({ op }: BodyNode): boolean =>
  !!op.def.stateful || !!op.implementation?.routine || !op.implementation;

class Inliner {
  readonly nodes: BodyNode[] = [];
  readonly #calling: Body[] = [];

  constructor(private readonly resolve: FunctionResolver) {}

  #add(node: BodyNode): BodyNode {
    charge(0, HEAP_COST.node + node.name.length);
    this.nodes.push(node);
    return node;
  }

  /** `entry` is what the body's stateful nodes wait for. Gives the results, and the stateful nodes. */
  copy(body: Body, args: readonly Edge[], prefix: string, entry?: BodyNode): { results: Edge[]; effects: BodyNode[] } {
    const replacements = new Map<BodyNode, Replacement>(
      body.parameters.map((node, i) => [node, { output: () => args[i], done: args[i].node }]),
    );
    const edgeFor = ({ node, index }: Edge): Edge => replacements.get(node)!.output(index);
    const effects: BodyNode[] = [];
    for (const old of body.nodes) {
      const node = unconnected(old, prefix + old.name);
      for (const edge of old.inputs) node.inputs.push(edgeFor(edge));
      for (const input of old.controlInputs) node.controlInputs.push(replacements.get(input)!.done);
      if (entry && mayTouchState(old)) node.controlInputs.push(entry);
      const replacement = this.#inlined(node) ?? {
        output: (index: number) => ({ node, index }),
        done: this.#add(node),
      };
      replacements.set(old, replacement);
      if (mayTouchState(old)) effects.push(replacement.done);
    }
    return { results: body.results.map(edgeFor), effects };
  }

  #calleeOf({ op, inputs }: BodyNode): Body | undefined {
    if (!op.type.endsWith('PartitionedCall') || this.#calling.length >= MAX_DEPTH) return undefined;
    const callee = tryResolve(this.resolve, op.attrs.f as FunctionAttr);
    if (!callee || this.#calling.includes(callee) || this.nodes.length + callee.nodes.length > MAX_NODES)
      return undefined;
    const given = [inputs.map(dtypeOfEdge), op.outputTypes];
    const wanted = [callee.parameters.map((node) => node.op.outputs[0].dtype), callee.results.map(dtypeOfEdge)];
    const takesReference = inputs.some(({ node, index }) => node.op.outputs[index].arg.isRef);
    return given.join(';') === wanted.join(';') && !takesReference && !hasDeadness(callee) ? callee : undefined;
  }

  /** A call's effects come after all its inputs, and before any of its outputs. */
  #inlined(call: BodyNode): Replacement | undefined {
    const callee = this.#calleeOf(call);
    if (!callee) return undefined;
    const sources = new Set([...call.inputs.map((edge) => edge.node), ...call.controlInputs]);
    const entry = this.#add(noOpNode(`${call.name}/(entry)`, [...sources]));
    this.#calling.push(callee);
    const { results, effects } = this.copy(callee, call.inputs, `${call.name}/`, entry);
    this.#calling.pop();
    const done = this.#add(noOpNode(call.name, [entry, ...effects]));
    const outputs = results.map((result) => this.#add(identityNode(call.name, result, [done])));
    return { output: (index) => ({ node: outputs[index], index: 0 }), done };
  }
}

/** Where tensors can be dead, a call must stay one node, which is dead or alive as a whole. */
export function inlineCalls(body: Body, resolve: FunctionResolver): Body {
  if (hasDeadness(body) || !body.nodes.some((node) => node.op.type.endsWith('PartitionedCall'))) return body;
  const inliner = new Inliner(resolve);
  const args = body.parameters.map((node) => ({ node, index: 0 }));
  const { results } = inliner.copy(body, args, '');
  const parameters = new Set(body.parameters);
  // Parameters are there from the start, so nothing need wait for them.
  for (const { controlInputs } of inliner.nodes) {
    for (const input of controlInputs.splice(0)) if (!parameters.has(input)) controlInputs.push(input);
  }
  return { ...body, nodes: inliner.nodes, results };
}
