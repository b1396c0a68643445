// Runs ops on operands that are only partly known: folds what is known, and lowers the rest to primitives.
import { byteWidthOf, isInteger, type DType } from '../../core/dtype.js';
import { isCompatible, isFullyDefined, range, type PartialShape, type Shape } from '../../core/shape.js';
import { isTask, SMALL_ITEMS, type Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import { listOf, numbersOf } from '../../core/values.js';
import type { BodyNode } from '../../graph/body.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { KernelContext, type Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { isPure } from '../../kernel/purity.js';
import { ANONYMOUS_NAME } from '../../kernel/resources.js';
import { inferOutputs, valueAsShape } from '../../kernel/shapes.js';
import { START_WORDS } from '../../numerics/random/philox.js';
import type { FunctionAttr } from '../../proto/op-def.js';
import type { FunctionResolver } from '../../runtime/body-call.js';
import type { ConstantCache } from '../primitives/constants.js';
import { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type Primitive, type View } from '../primitives/primitive.js';
import type { Host } from '../primitives/stages.js';
import { broadcastTo } from '../primitives/view.js';
import { fitsInLanes, INT64_INPUT_BOUND, LANE_BOUND } from '../program/lanes.js';
import './index.js';
import { findLowering, type Application, type Lowering, type LoweringContext } from './lowering.js';
import { Pending, PendingList, type Operand } from './operand.js';
import { scriptOf, type Script } from './script.js';
import { Variables, type Volatile } from './variables.js';

/** How many nodes of called functions and unrolled loops one cluster may usually hold, and how deeply they may nest. */
const MAX_CALLED_NODES = 60_000;
const MAX_CALL_DEPTH = 32;
/** Known tensors up to this size are shape arithmetic, and are folded rather than viewed. */
const SMALL_CONSTANT = 64;
/** Far enough below the bound of an int64 input to make up for an estimate's rounding. */
const NARROW_ESTIMATE = 1e9;

export { isPure as isFoldable };

/** Whether it gives the same handle on every run. */
export const namesVariable = ({ type, attrs }: BoundOp): boolean =>
  type === 'VarHandleOp' && attrs.shared_name !== ANONYMOUS_NAME;

/** Ops whose routines only choose functions and pass tensors on, so that they can run on operands that stand in. */
export const callsFunctions = ({ type }: BoundOp): boolean =>
  /^(Stateless|Stateful)?(If|Case|While|PartitionedCall)$/.test(type);

const isKnown = (input: Operand): boolean =>
  input instanceof Tensor || (input instanceof Pending && input.view.source.kind === 'constant');

/** An operand as a shape function sees it. Its value is extracted only if that is asked for. */
class OperandInput implements ShapeInput {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly handleData = null;
  /** Whether its value was asked for, and is not known. */
  wasMissed = false;

  constructor(
    private readonly evaluator: Evaluator,
    private readonly operand: Operand,
  ) {
    this.dtype = operand.dtype;
    this.shape = operand.shape;
  }

  get value(): Tensor | null {
    const value = this.evaluator.valueOf(this.operand);
    this.wasMissed = !value && this.operand.size > 0;
    return value ?? null;
  }

  get valueAsShape(): PartialShape {
    return valueAsShape(this.operand, this.value);
  }
}

/** One use of a node's own random stream. Where that starts is an input of the program. */
export interface Draw {
  readonly op: BoundOp;
  readonly blocks: number;
  readonly input: Primitive;
}

export class Evaluator {
  readonly graph: PrimitiveGraph;
  readonly variables: Variables;
  readonly checks: Primitive[] = [];
  readonly draws: Draw[] = [];
  /** How many values have been assumed to lie in a range, subject to a check. */
  narrowings = 0;
  readonly #bounds = new Map<Tensor, number>();
  /** An unrolled loop asks for the same of these in each iteration. */
  readonly #scripts = new Map<FunctionAttr, Script>();
  readonly #lowerings = new Map<BoundOp, Lowering | undefined>();
  readonly #makers = new Map<Operand, Application>();
  #evaluated = 0;
  #calledNodes = 0;
  #depth = 0;

  constructor(
    private readonly constants: ConstantCache,
    private readonly resolve: FunctionResolver,
    private readonly environment: Environment,
    volatile: Volatile,
    host: Host | undefined,
    private readonly unrolling: number,
  ) {
    this.graph = new PrimitiveGraph(constants, host);
    this.variables = new Variables(this.graph, volatile);
  }

  /** The value of an operand, if it has one already. */
  valueOf(operand: Operand): Tensor | undefined {
    if (operand instanceof Tensor) return operand;
    const value = operand instanceof Pending ? this.constants.valueOf(operand.view) : undefined;
    return value?.dtype === operand.dtype ? value : undefined;
  }

  /** Most nodes take too little time to be tasks. */
  evaluate(node: BodyNode, inputs: readonly Operand[]): readonly Operand[] | Task<readonly Operand[]> {
    const { op } = node;
    if (namesVariable(op)) return op.compute([], this.environment) as Tensor[];
    if (callsFunctions(op)) return this.#drive(op, inputs);
    const foldsAside = !!this.environment.canWait && isPure(op) && inputs.every(isKnown) && !findLowering(op)?.isFree;
    const pauses = foldsAside || ++this.#evaluated % SMALL_ITEMS === 0;
    return pauses ? this.#applyAfterPause(node, inputs, foldsAside) : this.#applyNode(node, inputs);
  }

  *#applyAfterPause(node: BodyNode, inputs: readonly Operand[], foldsAside: boolean): Task<readonly Operand[]> {
    yield;
    if (foldsAside) {
      const known = inputs.map((input) => this.#known(input));
      yield () => this.constants.foldAside(node.op, known, this.environment);
    }
    return this.#applyNode(node, inputs);
  }

  #applyNode({ name, op }: BodyNode, inputs: readonly Operand[]): readonly Operand[] {
    this.graph.provenance = { name, op: op.type };
    return this.#apply(op, inputs);
  }

  *#drive(op: BoundOp, inputs: readonly Operand[]): Task<readonly Operand[]> {
    if (op.type.endsWith('While')) {
      // A loop mostly goes through its lists, so their length tells beforehand that it would not fit.
      const length = Math.max(0, ...inputs.map((input) => (input instanceof PendingList ? input.items.length : 0)));
      if (length) this.#requireRoomFor(length * this.#scriptOf(op.attrs.body as FunctionAttr).body.nodes.length);
    }
    const standIns = inputs as readonly Tensor[];
    const routine = op.implementation!.routine!(new KernelContext(op, standIns, this.environment), standIns);
    let next = routine.next();
    while (!next.done)
      next = routine.next((yield* this.#call(this.#scriptOf(next.value.callee), next.value.args)) as Tensor[]);
    op.checkResults(next.value);
    return next.value;
  }

  #scriptOf(callee: FunctionAttr): Script {
    if (!this.#scripts.has(callee)) this.#scripts.set(callee, scriptOf(this.resolve(callee)));
    return this.#scripts.get(callee)!;
  }

  #requireRoomFor(nodes: number): void {
    if (this.#calledNodes + nodes > this.unrolling * MAX_CALLED_NODES || this.#depth >= MAX_CALL_DEPTH)
      throw new Refusal('it is too long to unroll');
  }

  *#call(
    { body: { parameters, nodes }, constants, steps, results }: Script,
    args: readonly Operand[],
  ): Task<Operand[]> {
    this.#requireRoomFor(nodes.length + 1);
    this.#calledNodes += nodes.length + 1;
    if (parameters.length !== args.length || parameters.some(({ op }, i) => op.outputs[0].dtype !== args[i].dtype)) {
      throw new Refusal('the arguments do not fit the function');
    }
    const values = args.concat(constants);
    const valueAt = (number: number): Operand => values[number];
    this.#depth++;
    try {
      for (const { node, inputs, firstOutput } of steps) {
        const outputs = this.evaluate(node, inputs.map(valueAt));
        for (const [i, output] of (isTask(outputs) ? yield* outputs : outputs).entries())
          values[firstOutput + i] = output;
      }
    } finally {
      this.#depth--;
    }
    return results.map(valueAt);
  }

  #apply(op: BoundOp, inputs: readonly Operand[]): readonly Operand[] {
    if (!this.#lowerings.has(op)) this.#lowerings.set(op, findLowering(op));
    const lowering = this.#lowerings.get(op);
    if (!inputs.every(isKnown) || !isPure(op)) {
      if (!lowering) throw new Refusal(`${op.type} has no generated kernel for these dtypes`);
      return this.#lower(op, lowering, inputs);
    }
    const isLarge =
      op.type === 'Fill' || op.type === 'BroadcastTo'
        ? !isInteger(op.outputs[0].dtype)
        : inputs[0]?.size > SMALL_CONSTANT;
    try {
      if (lowering?.isFree && isLarge) return this.#lower(op, lowering, inputs);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    return this.constants.fold(
      op,
      inputs.map((input) => this.#known(input)),
      this.environment,
    );
  }

  #known(operand: Operand): Tensor {
    const value = this.valueOf(operand);
    if (!value) throw new Refusal('it needs a value that is only known during the run');
    return value;
  }

  #boundOf(operand: Operand): number {
    if (operand.dtype !== 'int64') return Math.min(2 ** (8 * byteWidthOf(operand.dtype)), LANE_BOUND);
    if (!(operand instanceof Tensor)) return (operand as Pending).bound;
    if (!this.#bounds.has(operand)) {
      this.#bounds.set(
        operand,
        (numbersOf(operand) as Float64Array).reduce((bound, value) => Math.max(bound, Math.abs(value)), 0),
      );
    }
    return this.#bounds.get(operand)!;
  }

  #view(operand: Operand): View {
    const { dtype, size } = operand;
    if (!fitsInLanes(dtype) || !(size > 0)) throw new Refusal(`an input is empty or ${dtype}`);
    // A broadcast takes no memory, but one tile could reduce it for hours, and a tile cannot be stopped.
    if (this.graph.isTooLarge(size)) throw new Refusal(`a tensor has ${size} elements`);
    if (dtype === 'int64' && this.#boundOf(operand) > LANE_BOUND) throw new Refusal('an int64 may not fit in 32 bits');
    return operand instanceof Tensor ? this.graph.constant(operand) : (operand as Pending).view;
  }

  /** A false mask makes an index -1. */
  #require(mask: View): void {
    const { graph } = this;
    const all = graph.reshape(graph.reduce('and', mask, range(mask.shape.length)), []);
    this.checks.push(graph.gather(broadcastTo(graph.int(0), [1]), 0, graph.map('not', all)).source);
  }

  #lower(op: BoundOp, lowering: Lowering, inputs: readonly Operand[]): readonly Operand[] {
    const shapeInputs = inputs.map((input) => new OperandInput(this, input));
    const shapes: PartialShape[] = inferOutputs(op, shapeInputs).map((output) => output.shape);
    if (!lowering.isFree && shapes[0]?.includes(0)) throw new Refusal('its result is empty');
    let bound = 0;
    const context: LoweringContext = {
      op,
      attrs: op.attrs,
      graph: this.graph,
      variables: this.variables,
      isInCall: this.#depth > 0,
      view: (operand) => {
        if (operand.dtype === 'int64') bound = Math.max(bound, this.#boundOf(operand));
        return this.#view(operand);
      },
      known: (operand) => this.#known(operand),
      ints: (operand) => listOf(this.#known(operand)),
      boundOf: (operand) => this.#boundOf(operand),
      outputShape(index = 0) {
        const shape = shapes[index];
        // There may be only one shape that could fit, but that need not be the one that the data asks for.
        if (!isFullyDefined(shape) || shapeInputs.some((input) => input.wasMissed))
          throw new Refusal('its shape is only known during the run');
        return shape;
      },
      makerOf: (operand) => this.#makers.get(operand),
      apply: (type, operands, attrs) => context.applyAll(type, operands, attrs)[0],
      applyAll: (type, operands, attrs) => {
        const types = operands.map((operand) => operand.dtype);
        return this.#apply(BoundOp.of(type, types, attrs), operands);
      },
      check: (view) => void this.checks.push(view.source),
      require: (mask) => this.#require(mask),
      assume: (mask) => {
        this.narrowings++;
        this.#require(mask);
      },
      narrowInt64: (x, estimate) => {
        const { graph } = this;
        context.assume(graph.map('less', graph.map('abs', estimate), graph.float(NARROW_ESTIMATE)));
        return new Pending('int64', x, INT64_INPUT_BOUND);
      },
      draw: (blocks) => {
        const start = this.graph.input([START_WORDS]);
        this.draws.push({ op, blocks, input: start.source });
        return start;
      },
    };
    return lowering.lower(context, inputs).map((result, i) => {
      const operand = 'source' in result ? new Pending(op.outputs[i].dtype, result, bound) : result;
      if (!(operand instanceof Pending)) return operand;
      if (!isCompatible(operand.shape, shapes[i])) throw new Refusal('the shapes do not fit');
      if (operand.view.source.kind !== 'input' || (operand.size === 0 && !inputs.includes(operand)))
        this.#view(operand);
      if (operand !== result) this.#makers.set(operand, { op, inputs, shape: operand.shape });
      return operand;
    });
  }
}
