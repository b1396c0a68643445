// A cluster compiled for one set of input shapes, and the assumptions that went into it.
import type { DType } from '../../core/dtype.js';
import { sameShape, type Shape } from '../../core/shape.js';
import { DeviceStorage } from '../../core/storage.js';
import type { Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, vector } from '../../core/values.js';
import type { BodyNode } from '../../graph/body.js';
import type { Environment } from '../../kernel/context.js';
import { fetched, stateChanges, type VariableCell } from '../../kernel/variable-cell.js';
import { reserveBlocks } from '../../ops/random/streams.js';
import type { StepObserver } from '../../runtime/body-call.js';
import type { Draw, Evaluator } from '../lowering/evaluator.js';
import { Pending, PendingPair, type Operand } from '../lowering/operand.js';
import type { VariableUse } from '../lowering/variables.js';
import type { View } from '../primitives/primitive.js';
import { isDense, isWhole } from '../primitives/view.js';
import type { Accelerator, Executable } from '../program/accelerator.js';
import type { Output } from '../program/layout.js';
import { Program, type Failure } from '../program/program.js';
import type { Workspace } from '../program/workspace.js';
import { packedOutput } from './packed-outputs.js';

/** A tensor that needs no computing: a constant, one of the cluster's arguments, or what a variable held before. */
interface Existing {
  readonly from: Tensor | number | VariableCell;
  readonly shape: Shape;
}

function take({ from, shape }: Existing, args: readonly Tensor[]): Tensor {
  const tensor = typeof from === 'number' ? args[from] : from instanceof Tensor ? fetched(from) : from.read();
  if (sameShape(tensor.shape, shape)) return tensor;
  const { dtype, storage } = tensor;
  return storage instanceof DeviceStorage ? Tensor.wrap(dtype, shape, storage) : tensor.reshaped(shape);
}

const asFloats = (x: Tensor): Tensor =>
  x.dtype === 'complex64' && !(x.storage instanceof DeviceStorage)
    ? Tensor.wrap('float32', [...x.shape, 2], floatsOf(x) as Float32Array)
    : x;
const asComplex = (x: Tensor): Tensor => Tensor.wrap('complex64', x.shape.slice(0, -1), floatsOf(x) as Float32Array);

export class Specialization {
  readonly #program: Executable;
  /** Which of the cluster's arguments the program's inputs are. */
  readonly #fed: number[];
  readonly #read: (Pick<VariableUse, 'handle' | 'cell'> & { readonly dtype: DType; readonly shape: Shape })[];
  readonly #folded: Pick<VariableUse, 'handle' | 'cell' | 'version'>[];
  readonly #draws: Omit<Draw, 'input'>[];
  /** A number is one of the program's outputs. */
  readonly #results: (Existing | number)[];
  /** For the program's outputs that leave as another dtype. */
  readonly #restorers: (((output: Tensor) => Tensor) | undefined)[] = [];
  /** Variables that are given a value which exists already. */
  readonly #assignments: { readonly cell: VariableCell; readonly source: Existing }[] = [];
  /** Whether the program's inputs and outputs are just the cluster's own. */
  readonly #isDirect: boolean;
  /** The count of changes when the variables were last found as the program assumes. */
  #checkedAt = -1;

  constructor(
    workspace: Workspace | Accelerator,
    evaluator: Evaluator,
    args: readonly Operand[],
    results: readonly Operand[],
    /** The nodes whose values are checked to fit their kernels. A failed check may be only theirs. */
    readonly narrowed: ReadonlySet<BodyNode>,
  ) {
    const uses = [...evaluator.variables.uses.values()];
    const read = uses.filter((use) => use.initial instanceof Pending);
    // Their operands would keep every primitive alive.
    this.#read = read.map(({ handle, cell, initial: { dtype, shape } }) => ({ handle, cell, dtype, shape }));
    this.#folded = uses.flatMap(({ handle, cell, version, initial }) =>
      initial instanceof Tensor ? { handle, cell, version } : [],
    );
    this.#fed = args.flatMap((arg, i) => (arg instanceof Tensor ? [] : [i]));
    this.#draws = evaluator.draws.map(({ op, blocks }) => ({ op, blocks }));

    const existing = (operand: Operand): Existing | undefined => {
      const { dtype, view, shape } = operand as Pending;
      const isSame = (other: Operand): boolean =>
        other === operand ||
        (other instanceof Pending && other.dtype === dtype && other.view.source === view?.source && isWhole(view));
      const from =
        evaluator.valueOf(operand) ??
        this.#fed.find((i) => isSame(args[i])) ??
        read.find((use) => isSame(use.initial))?.cell;
      return from === undefined ? undefined : { from, shape };
    };
    const computed = (operand: Operand): View => {
      const { view } = operand as Pending;
      const { kind } = view.source;
      return isDense(view) && kind !== 'constant' && kind !== 'input' ? view : evaluator.graph.materialize(view);
    };

    const outputs: Output[] = [];
    const outputOf = (result: Operand): Output => {
      const packed = 'programOf' in workspace ? undefined : packedOutput(evaluator.graph, result);
      this.#restorers.push(result instanceof PendingPair ? asComplex : packed?.restore);
      return result instanceof PendingPair
        ? { ...evaluator.graph.stack(result.parts, result.shape.length), dtype: 'float32' }
        : (packed?.output ?? { ...computed(result), dtype: result.dtype });
    };
    this.#results = results.map((result) => existing(result) ?? outputs.push(outputOf(result)) - 1);
    const variables = read.map(({ cell, initial, current }) => {
      const source = current === initial ? undefined : existing(current);
      if (source) this.#assignments.push({ cell, source });
      return {
        cell,
        input: (initial as Pending).view.source,
        update: source || current === initial ? undefined : computed(current),
      };
    });
    const inputs = [
      ...this.#fed
        .map((i) => args[i])
        .map((arg) => (arg instanceof PendingPair ? arg.parts[0] : (arg as Pending).view).source),
      ...evaluator.draws.map(({ input }) => input),
    ];
    this.#isDirect =
      !args.some((arg) => arg instanceof PendingPair) &&
      !this.#restorers.some(Boolean) &&
      this.#fed.length === args.length &&
      !this.#assignments.length &&
      !this.#draws.length &&
      this.#results.every(Number.isInteger);
    const inputTypes = this.#fed.map((i) => args[i].dtype);
    const blueprint = { inputs, inputTypes, variables, outputs, checks: evaluator.checks };
    this.#program = 'programOf' in workspace ? workspace.programOf(blueprint) : new Program(workspace, blueprint);
  }

  build(): Task<void> {
    return this.#program.build();
  }

  get usesVariables(): boolean {
    return this.#program.usesVariables;
  }

  get isBrief(): boolean {
    return this.#program.isBrief;
  }

  get stepCount(): number {
    return this.#program.stepCount;
  }

  /** The variables that are no longer as the program assumes. */
  changedVariables(): VariableCell[] | undefined {
    if (this.#checkedAt === stateChanges.count) return undefined;
    let changed: VariableCell[] | undefined;
    for (const { handle, cell, version } of this.#folded) {
      if (cell.version !== version || handle.resource !== cell) (changed ??= []).push(cell);
    }
    for (const { handle, cell, dtype, shape } of this.#read) {
      const fits =
        handle.resource === cell && cell.isInitialized && cell.dtype === dtype && sameShape(cell.peek().shape, shape);
      if (!fits) (changed ??= []).push(cell);
    }
    if (!changed) this.#checkedAt = stateChanges.count;
    return changed;
  }

  run(args: readonly Tensor[], environment: Environment, observe?: StepObserver): Tensor[] | Failure {
    if (this.#isDirect) return this.#program.run(args, environment, observe);
    const { fed, conclude } = this.#begin(args);
    return conclude(this.#program.run(fed, environment, observe));
  }

  *runInPieces(args: readonly Tensor[], observe?: StepObserver): Task<Tensor[] | Failure | 'disturbed'> {
    const { fed, conclude } = this.#begin(args);
    return conclude(yield* this.#program.runInPieces(fed, observe));
  }

  #begin(args: readonly Tensor[]): {
    fed: Tensor[];
    conclude<F extends string>(outputs: Tensor[] | F): Tensor[] | F;
  } {
    // What variables held before the run is taken first.
    const results = this.#results.map((source) => (typeof source === 'number' ? source : take(source, args)));
    const assigned = this.#assignments.map(({ source }) => take(source, args));
    const reservations = this.#draws.map(({ op, blocks }) => reserveBlocks(op, blocks));
    return {
      fed: [
        ...this.#fed.map((i) => asFloats(args[i])),
        ...reservations.map(({ stream }) => vector('int32', stream.start)),
      ],
      conclude: (outputs) => {
        if (typeof outputs === 'string') {
          // What runs in its place draws the same numbers.
          for (const { cancel } of reservations.toReversed()) cancel();
          return outputs;
        }
        for (let i = 0; i < assigned.length; i++) this.#assignments[i].cell.assign(assigned[i]);
        return results.map((result) =>
          typeof result === 'number' ? (this.#restorers[result]?.(outputs[result]) ?? outputs[result]) : result,
        );
      },
    };
  }

  free(): void {
    this.#program.free();
  }
}
