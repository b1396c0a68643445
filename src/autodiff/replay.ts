// Builds the nodes of a graph or function again through the op builder, so that tapes and traces see inside it.
import { invalidArgument, locate, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode, Edge } from '../graph/body.js';
import { flowRoleOf } from '../graph/control-flow.js';
import { instanceKey, instantiate } from '../graph/instantiate.js';
import type { FunctionLibrary } from '../graph/library.js';
import { describeNode } from '../graph/names.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { emit, emitAll } from '../kernel/builder.js';
import type { OpName } from '../kernel/registry.js';
import { ANONYMOUS_NAME } from '../kernel/resources.js';
import type { FunctionAttr } from '../proto/op-def.js';
import { choose, dtypesOf } from './branches.js';
import { loop } from './loops.js';
import { leniently, type Callee } from './trace.js';

/** Calls are inlined, so a function that calls itself would never end. */
const MAX_DEPTH = 64;
let depth = 0;

/** State that is found by name belongs to the session that the graph was loaded into. */
const namesState = ({ attrs, inputs }: BoundOp): boolean =>
  !inputs.length && attrs.shared_name !== undefined && attrs.shared_name !== ANONYMOUS_NAME;

function forLoop(body: Callee, [start, limit, delta, ...args]: readonly Tensor[]): Tensor[] {
  return loop(
    ([i, end, step]) => [emit('Greater', [emit('Mul', [emit('Sub', [end, i]), emit('Sign', [step])]), 0])],
    ([i, end, step, ...values]) => [emit('AddV2', [i, step]), end, step, ...body([i, ...values])],
    [start, limit, delta, ...args],
  ).slice(3);
}

export class Replayer {
  readonly #bodies = new Map<string, Body>();

  constructor(readonly library: FunctionLibrary) {}

  callee(attr: FunctionAttr): Callee {
    return (args) => {
      const key = instanceKey(this.library, attr);
      if (!this.#bodies.has(key)) this.#bodies.set(key, instantiate(this.library, attr));
      return this.replay(this.#bodies.get(key)!, args);
    };
  }

  replay(body: Body, args: readonly Tensor[]): Tensor[] {
    const taken = body.parameters.map(({ op }) => op.outputs[0].dtype).join(', ');
    if (taken !== dtypesOf(args))
      throw invalidArgument(`function '${body.name}' takes [${taken}], not [${dtypesOf(args)}]`);
    if (depth >= MAX_DEPTH)
      throw unimplemented(`function '${body.name}' recurses, so it cannot be traced or differentiated`);
    const values = new Map<BodyNode, readonly Tensor[]>(body.parameters.map((node, i) => [node, [args[i]]]));
    const valueOf = ({ node, index }: Edge): Tensor => values.get(node)![index];
    const stranger = body.nodes.find(({ op }) => flowRoleOf(op.type) || namesState(op));
    if (stranger)
      throw unimplemented(`${describeNode(stranger.name, stranger.op.type)} cannot be traced or differentiated`);
    depth++;
    try {
      leniently(() => {
        for (const node of body.nodes) values.set(node, this.#node(node, node.inputs.map(valueOf)));
      });
    } finally {
      depth--;
    }
    return body.results.map(valueOf);
  }

  /** An op that calls functions. */
  call(op: BoundOp, inputs: readonly Tensor[]): Tensor[] {
    const outputs = this.#expand(op, inputs);
    if (dtypesOf(outputs) === op.outputTypes.join(', ')) return outputs;
    throw invalidArgument(
      `the outputs must be [${op.outputTypes.join(', ')}], but the function gave [${dtypesOf(outputs)}]`,
    );
  }

  #expand({ type, attrs }: BoundOp, inputs: readonly Tensor[]): Tensor[] {
    const callees = (...names: string[]): Callee[] =>
      names.flatMap((name) => attrs[name] as FunctionAttr | FunctionAttr[]).map((attr) => this.callee(attr));
    const [selector, ...args] = inputs;
    switch (type.replace(/^State(ful|less)/, '')) {
      case 'PartitionedCall':
        return callees('f')[0](inputs);
      case 'If':
        return choose({ type: 'If', selector }, callees('then_branch', 'else_branch'), args);
      case 'Case':
        return choose({ type: 'Case', selector }, callees('branches'), args);
      case 'While':
        return loop(...(callees('cond', 'body') as [Callee, Callee]), inputs);
      case 'For':
        return forLoop(callees('body')[0], inputs);
      default:
        throw unimplemented(`op ${type} cannot be traced or differentiated`);
    }
  }

  #node({ op, name }: BodyNode, inputs: Tensor[]): Tensor[] {
    const { type, attrs } = op;
    // A value that is only handed on stays the same tensor, which is how a loop's invariants are known.
    if (type === 'Identity' || type === 'IdentityN' || type === 'NoOp') return inputs;
    try {
      if (type === 'Const') return [(attrs.value as Tensor).alias()];
      return op.implementation?.routine ? this.call(op, inputs) : emitAll(type as OpName, inputs, attrs);
    } catch (error) {
      throw op.implementation?.routine ? error : locate(error, `node '${name}'`);
    }
  }
}
