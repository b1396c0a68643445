// A cluster compiled for one set of input shapes, and the assumptions that went into it.
import { sameShape } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import type { StepObserver } from '../../runtime/body-call.js';
import type { Evaluator } from '../lowering/evaluator.js';
import { Pending, type Operand } from '../lowering/operand.js';
import type { VariableUse } from '../lowering/variables.js';
import { isDense, isWhole } from '../primitives/view.js';
import { Program, type Failure, type Output } from '../program/program.js';
import type { Workspace } from '../program/workspace.js';

/** Gives one result of a run, from the program's inputs and outputs. */
type Source = (inputs: readonly Tensor[], outputs: readonly Tensor[]) => Tensor;

export class Specialization {
  readonly #program: Program;
  /** The cluster's inputs that the program reads, and the variables. */
  readonly #fed: number[] = [];
  readonly #read: VariableUse[];
  readonly #folded: VariableUse[];
  readonly #results: Source[];
  readonly #writes: { readonly cell: VariableCell; readonly source: Source }[];

  constructor(workspace: Workspace, evaluator: Evaluator, args: readonly Operand[], results: readonly Operand[]) {
    const uses = [...evaluator.variables.uses.values()];
    this.#folded = uses.filter((use) => use.initial instanceof Tensor);
    this.#read = uses.filter((use) => use.initial instanceof Pending);
    args.forEach((arg, i) => arg instanceof Pending && this.#fed.push(i));
    const inputs = [...this.#fed.map((i) => args[i]), ...this.#read.map((use) => use.initial)] as Pending[];
    const outputs: Output[] = [];

    const sourceOf = (operand: Operand): Source => {
      const value = evaluator.valueOf(operand);
      if (value) return () => value;
      const { dtype, view, shape } = operand as Pending;
      const input = inputs.findIndex((other) => other.view.source === view.source && other.dtype === dtype);
      if (input >= 0 && (operand === inputs[input] || isWhole(view))) {
        const cell = this.#read[input - this.#fed.length]?.cell;
        return (given) => {
          const tensor = cell?.read() ?? given[input];
          return sameShape(tensor.shape, shape) ? tensor : tensor.reshaped(shape);
        };
      }
      const isStored = isDense(view) && view.source.kind !== 'constant';
      const output = outputs.push({ ...(isStored ? view : evaluator.graph.materialize(view)), dtype }) - 1;
      return (_, computed) => computed[output];
    };
    this.#results = results.map(sourceOf);
    this.#writes = uses
      .filter((use) => use.current !== use.initial)
      .map(({ cell, current }) => ({ cell, source: sourceOf(current) }));
    const sources = inputs.map((input) => input.view.source);
    this.#program = new Program(workspace, sources, outputs, evaluator.checks);
  }

  get stepCount(): number {
    return this.#program.stepCount;
  }

  /** The variables that are no longer as the program assumes. */
  changedVariables(): VariableCell[] | undefined {
    let changed: VariableCell[] | undefined;
    for (const { handle, cell, version } of this.#folded) {
      if (cell.version !== version || handle.resource !== cell) (changed ??= []).push(cell);
    }
    for (const { handle, cell, initial } of this.#read) {
      const fits =
        handle.resource === cell &&
        cell.isInitialized &&
        cell.dtype === initial.dtype &&
        sameShape(cell.peek().shape, initial.shape);
      if (!fits) (changed ??= []).push(cell);
    }
    return changed;
  }

  /** Variables are written only once everything else has succeeded. */
  run(args: readonly Tensor[], environment: Environment, observe?: StepObserver): Tensor[] | Failure {
    const inputs = this.#fed.map((i) => args[i]);
    for (const { cell } of this.#read) inputs.push(cell.peek());
    const outputs = this.#program.run(inputs, environment, observe);
    if (typeof outputs === 'string') return outputs;
    const results = this.#results.map((source) => source(inputs, outputs));
    if (this.#writes.length) {
      const values = this.#writes.map(({ source }) => source(inputs, outputs));
      this.#writes.forEach(({ cell }, i) => cell.assign(values[i]));
    }
    return results;
  }

  free(): void {
    this.#program.free();
  }
}
