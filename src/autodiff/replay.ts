// Builds the nodes of a graph or function again through the op builder, so that tapes and traces see inside it.
import type { Limits } from '../core/limits.js';
import { checkDeadline, Meter } from '../core/meter.js';
import { invalidArgument, locate, notFound, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { decodeText } from '../core/text.js';
import type { Body, BodyNode, Edge } from '../graph/body.js';
import { flowRoleOf } from '../graph/control-flow.js';
import { instanceKey, instantiate } from '../graph/instantiate.js';
import type { FunctionLibrary } from '../graph/library.js';
import { describeNode, parseTensorName } from '../graph/names.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { emitAll } from '../kernel/builder.js';
import type { OpName } from '../kernel/registry.js';
import { ANONYMOUS_NAME } from '../kernel/resources.js';
import type { NodeDef } from '../proto/generated/messages.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { Gradients } from './backprop.js';
import { choose, dtypesOf } from './branches.js';
import { withGradient } from './custom-gradient.js';
import { gradientOf } from './function-gradient.js';
import { forLoop, loop } from './loops.js';
import { outputOf } from './symbolic.js';
import { leniently, type Callee } from './trace.js';

/** What a saved gradient reads: a tensor of a function that is running, or a value of the model's. */
export type Capture = { readonly body: string; readonly tensor: string } | Tensor;

/** A function from the gradients of a node's outputs, and then its captures, to the gradients of the node's inputs. */
export interface SavedGradient {
  readonly callee: string;
  readonly captures: readonly (Capture | undefined)[];
  unflatten(results: readonly Tensor[]): Gradients;
}

/** Finds what stands for a capture in the function that is being built. */
export type Scope = (capture: Capture) => Tensor | undefined;

const NO_SCOPE: Scope = () => undefined;

/** The scope of a function that has `args` for parameters, and is passed `passed`. */
export const scopeOfCall =
  (outer: Scope, passed: readonly Tensor[], args: readonly Tensor[]): Scope =>
  (capture) => {
    const found = outer(capture);
    const isConstant = found && found.dtype !== 'resource' && !outputOf(found);
    return found && (args[passed.indexOf(found)] ?? (isConstant ? found : undefined));
  };

/** Calls are inlined, so a function that calls itself would never end. */
const MAX_DEPTH = 64;
let depth = 0;

/** State that is found by name belongs to the session that the graph was loaded into. */
const namesState = ({ attrs, inputs }: BoundOp): boolean =>
  !inputs.length && attrs.shared_name !== undefined && attrs.shared_name !== ANONYMOUS_NAME;

/** The gradient that a node names in place of its op's. Calls name their ordinary one. */
function customGradientName({ attr, op }: NodeDef): string | undefined {
  const named = attr._gradient_op_type?.value;
  const name = named?.case === 's' ? decodeText(named.value) : '';
  return name && name !== op && !op.endsWith('PartitionedCall') ? name : undefined;
}

function checkBody({ name, parameters, nodes }: Body, args: readonly Tensor[]): void {
  const taken = parameters.map(({ op }) => op.outputs[0].dtype).join(', ');
  if (taken !== dtypesOf(args)) throw invalidArgument(`function '${name}' takes [${taken}], not [${dtypesOf(args)}]`);
  if (depth >= MAX_DEPTH) throw unimplemented(`function '${name}' recurses, so it cannot be traced or differentiated`);
  const stranger = nodes.find(({ op }) => flowRoleOf(op.type) || namesState(op));
  if (stranger)
    throw unimplemented(`${describeNode(stranger.name, stranger.op.type)} cannot be traced or differentiated`);
}

export class Replayer {
  readonly #bodies = new Map<string, Body>();

  constructor(
    private readonly library: FunctionLibrary,
    private readonly savedGradient: (name: string) => SavedGradient | undefined = () => undefined,
    /** For a loaded model's functions, whose calls may multiply without end as they are inlined. */
    private readonly limits?: Limits,
  ) {}

  /** Builds a function of the library. */
  callFunction(callee: FunctionAttr, args: readonly Tensor[], scope = NO_SCOPE): Tensor[] {
    const { library } = this;
    const key = instanceKey(library, callee);
    if (!this.#bodies.has(key)) this.#bodies.set(key, instantiate(library, callee));
    const results = this.replay(this.#bodies.get(key)!, library.runningNodesOf(callee.name), args, scope);
    const name = library.gradientOf(callee.name);
    if (!name) return results;
    return withGradient(results, args, args, (gradients, given) =>
      this.callFunction({ name, attrs: callee.attrs }, [...given, ...gradients]),
    );
  }

  /** `definitions` are those of the body's nodes. */
  replay(body: Body, definitions: readonly NodeDef[], args: readonly Tensor[], outer: Scope): Tensor[] {
    if (!this.limits || depth) return this.#replay(body, definitions, args, outer);
    const meter = new Meter(this.limits);
    meter.timeTask('tracing the model');
    return meter.during(() => this.#replay(body, definitions, args, outer));
  }

  #replay(body: Body, definitions: readonly NodeDef[], args: readonly Tensor[], outer: Scope): Tensor[] {
    checkDeadline();
    checkBody(body, args);
    const gradientNames = new Map(definitions.map((node) => [node.name, customGradientName(node)]));
    const values = new Map<BodyNode, readonly Tensor[]>(body.parameters.map((node, i) => [node, [args[i]]]));
    const started = new Set<BodyNode>();
    const valueOf = ({ node, index }: Edge): Tensor => outputsOf(node)[index];
    const outputsOf = (node: BodyNode): readonly Tensor[] => {
      if (values.has(node)) return values.get(node)!;
      if (started.has(node)) throw invalidArgument(`the gradient of node '${node.name}' reads what comes after it`);
      started.add(node);
      const inputs = node.inputs.map(valueOf);
      const outputs = this.#node(node, inputs, scope);
      const name = gradientNames.get(node.name);
      values.set(node, name ? this.#withSavedGradient(node, name, outputs, inputs, scope) : outputs);
      return values.get(node)!;
    };
    const scope: Scope = (capture) => {
      if (!('body' in capture) || capture.body !== body.name) return outer(capture);
      const { node: name, index } = parseTensorName(capture.tensor);
      const node =
        body.nodes.find((other) => other.name === name) ?? body.parameters.find((other) => other.name === name);
      return node && valueOf({ node, index });
    };
    depth++;
    try {
      leniently(() => body.nodes.forEach(outputsOf));
    } finally {
      depth--;
    }
    return body.results.map(valueOf);
  }

  /** Builds an op that calls functions. */
  call(op: BoundOp, inputs: readonly Tensor[], scope = NO_SCOPE): Tensor[] {
    const outputs = this.#expand(op, inputs, scope);
    const [wanted, given] = [op.outputTypes.join(', '), dtypesOf(outputs)];
    if (given !== wanted) throw invalidArgument(`the outputs must be [${wanted}], but the function gave [${given}]`);
    return outputs;
  }

  #expand({ type, attrs, outputs }: BoundOp, inputs: readonly Tensor[], scope: Scope): Tensor[] {
    const callees = (passed: readonly Tensor[], ...names: string[]): Callee[] =>
      names
        .flatMap((name) => attrs[name] as FunctionAttr | FunctionAttr[])
        .map((callee) => (args) => this.callFunction(callee, args, scopeOfCall(scope, passed, args)));
    const [selector, ...rest] = inputs;
    switch (type.replace(/^State(ful|less)/, '')) {
      case 'PartitionedCall':
        return callees(inputs, 'f')[0](inputs);
      case 'If':
        return choose({ type: 'If', selector }, callees(rest, 'then_branch', 'else_branch'), rest);
      case 'Case':
        return choose({ type: 'Case', selector }, callees(rest, 'branches'), rest);
      case 'While':
        return loop(...(callees(inputs, 'cond', 'body') as [Callee, Callee]), inputs);
      case 'For':
        return forLoop(callees(inputs.slice(2), 'body')[0], inputs);
      case 'SymbolicGradient': {
        const f = attrs.f as FunctionAttr;
        const callee: Callee = this.library.has(f.name)
          ? callees([], 'f')[0]
          : (args) => emitAll(f.name as OpName, args, f.attrs);
        return gradientOf(callee, inputs.slice(0, outputs.length), inputs.slice(outputs.length));
      }
      default:
        throw unimplemented(`op ${type} cannot be traced or differentiated`);
    }
  }

  #node({ op, name }: BodyNode, inputs: Tensor[], scope: Scope): Tensor[] {
    const { type, attrs } = op;
    // A value that is only handed on stays the same tensor, which is how a loop's invariants are known.
    if (type === 'Identity' || type === 'IdentityN' || type === 'NoOp') return inputs;
    if (op.implementation?.routine) return this.call(op, inputs, scope);
    try {
      return type === 'Const' ? [(attrs.value as Tensor).alias()] : emitAll(type as OpName, inputs, attrs);
    } catch (error) {
      throw locate(error, `node '${name}'`);
    }
  }

  #withSavedGradient(node: BodyNode, name: string, outputs: Tensor[], inputs: Tensor[], scope: Scope): Tensor[] {
    const saved = this.savedGradient(name);
    const context = (saved?.captures ?? []).flatMap((capture) => (capture && scope(capture)) ?? []);
    return withGradient(outputs, inputs, context, (gradients, given) => {
      const subject = `${describeNode(node.name, node.op.type)} has a gradient of its own, '${name}'`;
      if (!saved) throw notFound(`${subject}, which was not saved with the model`);
      if (given.length < saved.captures.length)
        throw unimplemented(`${subject}, which reads a tensor that is not there`);
      return saved.unflatten(this.callFunction({ name: saved.callee, attrs: {} }, [...gradients, ...given]));
    });
  }
}
