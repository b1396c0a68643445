// Runs a body by TensorFlow's dataflow rules: a node runs when its inputs have arrived, and is dead if one of them is.
// A loop finishes one iteration before it starts the next, so each node needs only one set of inputs.
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { numberOf, scalar } from '../core/values.js';
import type { Body } from '../graph/body.js';
import { CONTROL } from '../graph/names.js';
import type { Value } from '../kernel/definition.js';
import { dereferenced } from '../kernel/variable-cell.js';
import { DataflowLayout, type FlowStep, type Loop } from './dataflow-layout.js';
import type { Execution } from './execution.js';
import { Frame, type Pause, type Plan } from './frame.js';

/** A step's outputs, in which a gap is a dead tensor; null if the step itself is dead. */
type Outputs = readonly (Value | undefined)[] | null;

interface Delivery {
  readonly step: FlowStep;
  readonly outputs: Outputs;
}

/** A loop that has been entered and has not finished. */
class ActiveLoop {
  iteration = 0;
  /** The steps of this iteration that are ready or running, and the inner loops that are active. */
  busy = 0;
  /** Every iteration receives these. */
  readonly invariants: Delivery[] = [];
  /** The next iteration receives these. */
  carried: Delivery[] = [];
  readonly exited = new Set<FlowStep>();

  constructor(public awaitedEnters: number) {}
}

/** What one of the control flow ops gives. Only their `Ref` forms pass a variable on unread. */
function route({ role, node: { op } }: FlowStep, values: readonly (Value | undefined)[]): Outputs {
  if (role === 'trigger') return [];
  const chosen = role === 'merge' ? values.findIndex((value) => value) : 0;
  const data = op.inputs[0].arg.isRef ? values[chosen] : dereferenced(values[chosen]!);
  if (role === 'merge') return [data, scalar('int32', chosen)];
  if (role !== 'switch') return [data];
  const branch = numberOf(dereferenced(values[1]!), 'the predicate');
  const outputs = new Array<Value | undefined>(op.outputs.length);
  outputs[branch >= 0 && branch < outputs.length ? branch : outputs.length - 1] = data;
  return outputs;
}

export class DataflowPlan implements Plan {
  readonly #layout: DataflowLayout;

  constructor(readonly body: Body) {
    this.#layout = new DataflowLayout(body);
  }

  start(args: readonly Tensor[]): Frame {
    const frame = new DataflowFrame(this.#layout, false);
    args.forEach((arg, index) => frame.supply(index, arg));
    return frame;
  }

  /** A frame that takes its arguments and gives its results one by one. With nothing to do, it waits. */
  open(): DataflowFrame {
    return new DataflowFrame(this.#layout, true);
  }
}

export class DataflowFrame extends Frame {
  readonly #layout: DataflowLayout;
  readonly #slots: (Value | undefined)[];
  /** For each step, the edges that it still waits for, and the dead inputs that it has had. */
  readonly #awaited: Int32Array;
  readonly #deadInputs: Int32Array;
  /** Whether a `Merge` has had its live input, or its last dead one. */
  readonly #decided: Uint8Array;
  readonly #loops: (ActiveLoop | undefined)[] = [new ActiveLoop(0)];
  /** A ring of step ids; no step is in it twice. */
  readonly #ready: Int32Array;
  #head = 0;
  #tail = 0;
  #current: FlowStep | undefined;
  readonly #staysOpen: boolean;

  constructor(layout: DataflowLayout, staysOpen: boolean) {
    super();
    const { steps } = layout;
    this.#layout = layout;
    this.#slots = new Array<Value | undefined>(layout.slotCount);
    this.#awaited = new Int32Array(steps.length);
    for (const { id, awaited } of steps) this.#awaited[id] = awaited;
    this.#deadInputs = new Int32Array(steps.length);
    this.#decided = new Uint8Array(steps.length);
    this.#ready = new Int32Array(steps.length + 1);
    this.#staysOpen = staysOpen;
    for (const step of layout.roots) this.#enqueue(step);
  }

  override get loopKey(): string {
    let key = '';
    for (let loop = this.#current?.loop; loop?.parent; loop = loop.parent)
      key = `/${loop.name}:${this.#loops[loop.id]!.iteration}${key}`;
    return key;
  }

  override held(): unknown {
    const deliveries = this.#loops.flatMap((loop) => (loop ? [...loop.invariants, ...loop.carried] : []));
    return [this.#slots, this.#awaited, this.#deadInputs, this.#ready, deliveries.map(({ outputs }) => outputs)];
  }

  supply(index: number, arg: Tensor): void {
    this.#deliver(this.#layout.parameters[index], [arg]);
  }

  result(index: number): Tensor {
    const { id, node, firstSlot } = this.#layout.results[index];
    const value = this.#slots[firstSlot];
    if (value) return dereferenced(value);
    const reason = this.#deadInputs[id] ? 'it is in a branch that was not taken' : 'its inputs never arrive';
    throw invalidArgument(`'${node.name}' has no value: ${reason}`);
  }

  resume(execution: Execution, returned: readonly Tensor[] | undefined): readonly Tensor[] | Frame | Pause {
    if (returned) this.#finish(this.#current!, returned);
    while (this.#head !== this.#tail) {
      const step = (this.#current = this.#layout.steps[this.#ready[this.#head]]);
      this.#head = (this.#head + 1) % this.#ready.length;
      const outputs = this.#run(execution, step);
      if (outputs instanceof Frame) return outputs;
      this.#finish(step, outputs);
      if (execution.shouldYield()) return 'yielded';
    }
    this.#current = undefined;
    return this.#staysOpen ? 'waiting' : this.#results();
  }

  #results(): Tensor[] {
    const results = this.#layout.results.map((_, index) => this.result(index));
    const stuck = this.#layout.loops.findLast(({ id }) => id && this.#loops[id]);
    if (stuck) throw invalidArgument(`the loop '${stuck.name}' waits for inputs that never arrive`);
    return results;
  }

  #run(execution: Execution, step: FlowStep): Outputs | Frame {
    const { id, role, firstSlot, inputCount } = step;
    const values = new Array<Value | undefined>(inputCount);
    for (let i = 0; i < inputCount; i++) {
      values[i] = this.#slots[firstSlot + i];
      this.#slots[firstSlot + i] = undefined;
    }
    const isDead = role === 'merge' ? !values.some(Boolean) : role !== 'trigger' && this.#deadInputs[id] > 0;
    if (isDead) return null;
    return role ? execution.attend(step, () => route(step, values)) : execution.perform(step, values as Value[]);
  }

  #finish(step: FlowStep, outputs: Outputs): void {
    const active = this.#loops[step.loop.id]!;
    if (step.role === 'enter') this.#enter(step, outputs);
    else if (step.role === 'next') {
      if (outputs) active.carried.push({ step, outputs });
    } else if (step.role === 'exit') {
      // An exit is dead in every iteration but the last. Outside, it is dead only if it never was alive.
      if (outputs && !active.exited.has(step)) {
        active.exited.add(step);
        this.#deliver(step, outputs);
      }
    } else this.#deliver(step, outputs);
    if (!--active.busy) this.#settle(step.loop);
  }

  #enter(step: FlowStep, outputs: Outputs): void {
    const { loop, outputLoop, node } = step;
    let inner = this.#loops[outputLoop.id];
    if (!inner) {
      inner = this.#loops[outputLoop.id] = new ActiveLoop(outputLoop.enterCount);
      this.#loops[loop.id]!.busy++;
    }
    inner.awaitedEnters--;
    if (node.op.attrs.is_constant) inner.invariants.push({ step, outputs });
    this.#deliver(step, outputs);
    this.#settle(outputLoop);
  }

  /** Once an iteration has nothing left to do, starts the next or leaves the loop. */
  #settle(loop: Loop): void {
    while (loop.parent) {
      const active = this.#loops[loop.id]!;
      if (active.busy || active.awaitedEnters) return;
      this.#reset(loop);
      const { carried, invariants, exited } = active;
      if (carried.length) {
        active.iteration++;
        active.carried = [];
        for (const { step, outputs } of invariants) this.#deliver(step, outputs);
        for (const { step, outputs } of carried) this.#deliver(step, outputs);
      } else {
        for (const exit of loop.exits) if (!exited.has(exit)) this.#deliver(exit, null);
        this.#loops[loop.id] = undefined;
        loop = loop.parent;
        this.#loops[loop.id]!.busy--;
      }
    }
  }

  #reset({ members }: Loop): void {
    for (const { id, awaited, firstSlot, inputCount } of members) {
      this.#awaited[id] = awaited;
      this.#deadInputs[id] = this.#decided[id] = 0;
      for (let i = 0; i < inputCount; i++) this.#slots[firstSlot + i] = undefined;
    }
  }

  #deliver({ links }: FlowStep, outputs: Outputs): void {
    for (const { output, target, slot } of links) {
      const { id, role } = target;
      if (output === CONTROL) {
        if (!outputs && role !== 'merge') this.#deadInputs[id]++;
      } else {
        const value = outputs?.[output];
        if (!value) this.#deadInputs[id]++;
        if (role === 'merge') {
          if (this.#decided[id] || (!value && this.#deadInputs[id] < target.forwardInputs)) continue;
          this.#decided[id] = 1;
        }
        this.#slots[slot] = value;
      }
      if (!--this.#awaited[id] && role !== 'result') this.#enqueue(target);
    }
  }

  #enqueue({ id, loop }: FlowStep): void {
    this.#loops[loop.id]!.busy++;
    this.#ready[this.#tail] = id;
    this.#tail = (this.#tail + 1) % this.#ready.length;
  }
}
