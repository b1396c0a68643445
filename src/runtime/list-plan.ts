// A body without dead tensors or loop frames runs as a flat list of steps over numbered slots.
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode, Edge } from '../graph/body.js';
import type { Value } from '../kernel/definition.js';
import { dereferenced } from '../kernel/variable-cell.js';
import type { Execution } from './execution.js';
import { Frame, stepKindOf, type Pause, type Plan, type Step } from './frame.js';
import { Transients, type SlotUse } from './transients.js';

/** The slot of an output that nothing reads. */
const UNUSED = -1;

type ListStep = Step & SlotUse;

/** Gives out slots while walking a body backwards, so a value is first met at its last use. */
class Slots {
  count = 0;
  readonly #free: number[] = [];
  readonly #live = new Map<BodyNode, number[]>();

  read({ node, index }: Edge, lastUses?: number[]): number {
    let slots = this.#live.get(node);
    if (!slots) this.#live.set(node, (slots = []));
    while (slots.length <= index) slots.push(UNUSED);
    if (slots[index] === UNUSED) {
      slots[index] = this.#free.pop() ?? this.count++;
      lastUses?.push(slots[index]);
    }
    return slots[index];
  }

  written(node: BodyNode): number[] {
    const slots = this.#live.get(node) ?? [];
    this.#live.delete(node);
    for (const slot of slots) if (slot !== UNUSED) this.#free.push(slot);
    return slots;
  }
}

export class ListPlan implements Plan {
  readonly steps: readonly ListStep[];
  readonly parameters: readonly number[];
  readonly results: readonly number[];
  readonly slotCount: number;

  constructor(readonly body: Body) {
    const slots = new Slots();
    this.results = body.results.map((edge) => slots.read(edge));
    this.steps = body.nodes
      .toReversed()
      .map((node): ListStep => {
        const outputs = slots.written(node);
        const released: number[] = [];
        const inputs = node.inputs.map((edge) => slots.read(edge, released));
        return { node, kind: stepKindOf(node), body, inputs, released, outputs };
      })
      .reverse();
    this.parameters = body.parameters.map((node) => slots.written(node)[0] ?? UNUSED);
    this.slotCount = slots.count;
  }

  start(args: readonly Tensor[]): Frame {
    return new ListFrame(this, args);
  }
}

class ListFrame extends Frame {
  readonly #plan: ListPlan;
  readonly #slots: (Value | undefined)[];
  #next = 0;
  #lentToBody: Value[] | undefined = undefined;
  #transients: Transients | undefined = undefined;

  constructor(plan: ListPlan, args: readonly Tensor[]) {
    super();
    this.#plan = plan;
    this.#slots = new Array<Value | undefined>(plan.slotCount);
    this.#store(plan.parameters, args);
  }

  resume(execution: Execution, returned: readonly Tensor[] | undefined): readonly Tensor[] | Frame | Pause {
    const { steps, results } = this.#plan;
    const slots = this.#slots;
    if (returned) {
      const step = steps[this.#next - 1];
      if (this.#lentToBody) this.#follow(execution, step, this.#lentToBody, returned);
      this.#lentToBody = undefined;
      this.#store(step.outputs, returned);
    }
    while (this.#next < steps.length) {
      const step = steps[this.#next++];
      const { inputs, released } = step;
      const values = new Array<Value>(inputs.length);
      for (let i = 0; i < inputs.length; i++) values[i] = slots[inputs[i]]!;
      for (let i = 0; i < released.length; i++) slots[released[i]] = undefined;
      const outputs = execution.perform(step, values);
      // A cluster that answers at once with a body ends when that does.
      if (outputs instanceof ListFrame) this.#lentToBody = values;
      else this.#follow(execution, step, values, outputs instanceof Frame ? undefined : outputs);
      if (outputs instanceof Frame) return outputs;
      this.#store(step.outputs, outputs);
      if (execution.shouldYield()) return 'yielded';
    }
    const tensors = new Array<Tensor>(results.length);
    for (let i = 0; i < results.length; i++) tensors[i] = dereferenced(slots[results[i]]!);
    if (execution.fresh.length) execution.fresh.length = 0;
    if (this.#transients) execution.fresh.push(...tensors.filter((_, i) => this.#transients!.follows(results[i])));
    return tensors;
  }

  #follow(execution: Execution, step: ListStep, inputs: readonly Value[], outputs?: readonly Value[]): void {
    const { fresh } = execution;
    if (fresh.length) this.#transients ??= new Transients(execution.loops);
    this.#transients?.afterStep(step, inputs, outputs, fresh);
  }

  override held(): unknown {
    return this.#slots;
  }

  #store(targets: readonly number[], values: readonly Value[]): void {
    for (let i = 0; i < targets.length; i++) if (targets[i] !== UNUSED) this.#slots[targets[i]] = values[i];
  }
}
