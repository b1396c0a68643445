import type { Block } from '../../codegen/backend.js';
import type { DType } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { debugLog } from '../../platform/settings.js';
import type { StepObserver } from '../../runtime/body-call.js';
import type { Primitive, View } from '../primitives/primitive.js';
import { isWhole } from '../primitives/view.js';
import { separateBorders } from './borders.js';
import { CallBuilder, type Argument, type Call } from './calls.js';
import { fuse } from './fusion.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';
import { planMemory, type Buffer, type MemoryPlan } from './memory-plan.js';
import { placeInPlace } from './placement.js';
import type { Resident } from './resident.js';
import { holderOf, releaseAll, type Lease } from './shared.js';
import { stepOf } from './step.js';
import { ARGUMENT_BYTES, LANE_BYTES, writeAddress, type Workspace } from './workspace.js';

/** A dense view that is copied out after a run. */
export interface Output extends View {
  readonly dtype: DType;
}

export interface Blueprint {
  /** These are copied in on each run. */
  readonly inputs: readonly Primitive[];
  /** Inputs that are variables. An update is a dense view of something computed. */
  readonly variables: readonly { readonly cell: VariableCell; readonly input: Primitive; readonly update?: View }[];
  readonly outputs: readonly Output[];
  /** These are computed only for the indices that they check. */
  readonly checks: readonly Primitive[];
}

/** Why a run gave no answer. It has had no effect either. */
export type Failure = 'int64 out of range' | 'index out of range';

/** A backstop for programs that are dropped while their session lives on. */
const dropped = new FinalizationRegistry(releaseAll);

/** A list of generated kernels that computes some views from some inputs, all of fixed shapes. */
export class Program {
  readonly #leases: Lease<unknown>[] = [];
  readonly #calls: Call[] = [];
  readonly #residents = new Map<Primitive, Resident>();
  readonly #homeOf: (primitive: Primitive) => Primitive;
  readonly #memory: MemoryPlan;
  readonly #table: Block;
  /** The calls before this one change no variable. */
  #firstUpdate = Infinity;
  /** The calls from this one on fill borders, which last until another program has used the arena. */
  readonly #firstFill: number;
  // All of these depend on where the arena is.
  #arena: Block | undefined;
  #tables: number[] = [];
  #inputs: (Lanes | undefined)[] = [];
  #outputs: Lanes[] = [];
  #updates: { readonly resident: Resident; readonly words: Int32Array | undefined }[] = [];

  constructor(
    private readonly workspace: Workspace,
    private readonly blueprint: Blueprint,
  ) {
    const { inputs, variables, outputs, checks } = blueprint;
    const hold = holderOf(this.#leases);
    dropped.register(this, this.#leases);
    try {
      const results = [...outputs, ...variables.flatMap(({ update }) => update ?? [])].map((view) => view.source);
      const builder = new CallBuilder(workspace, hold, fuse([...results, ...checks]).map(stepOf), results);
      const touched = new Set([
        ...builder.steps.flatMap((step) => step.operands.map((view) => view.source)),
        ...results,
      ]);
      const inPlace = new Map<Primitive, Primitive>();
      for (const { cell, input, update } of variables) {
        if (update || touched.has(input)) this.#residents.set(input, hold(workspace.resident(cell)));
        if (update && isWhole(update)) inPlace.set(update.source, input);
      }
      const { fills, others, kinds } = separateBorders(builder.steps);
      const isFixed = (primitive: Primitive): boolean =>
        builder.isConstant(primitive) || this.#residents.has(primitive);
      const { homeOf, firstUpdate } = placeInPlace(
        others,
        results,
        (home) => isFixed(home) || kinds.has(home),
        inPlace,
      );
      this.#homeOf = homeOf;
      others.forEach((step, i) => {
        if (i === firstUpdate) this.#firstUpdate = this.#calls.length;
        this.#calls.push(...builder.callsOf(step, (view) => this.#locate(view)));
      });
      const moments = this.#calls.map(({ args }) =>
        args.flatMap((arg): Buffer[] => (typeof arg === 'number' ? [] : [arg.buffer])),
      );
      this.#memory = planMemory(
        [
          inputs.filter((input) => touched.has(input)),
          ...moments,
          results.map(homeOf).filter((home) => !isFixed(home)),
        ],
        kinds,
      );
      this.#firstFill = this.#calls.length;
      for (const step of fills) this.#calls.push(...builder.callsOf(step, (view) => this.#locate(view)));
      debugLog(3, () =>
        this.#calls.map(({ name, kind, kernel }) => `${kind}, in ${kernel.tiles} tiles, for ${name}`).join('\n'),
      );
      this.#table = hold(
        workspace.allocate(ARGUMENT_BYTES * this.#calls.reduce((count, call) => count + call.args.length, 0)),
      );
      this.#link(workspace.arena(this.#memory.size));
    } catch (error) {
      this.free();
      throw error;
    } finally {
      workspace.freeScratch();
    }
  }

  get stepCount(): number {
    return this.#calls.length;
  }

  #locate({ source, offset }: View): Argument {
    const home = this.#homeOf(source);
    const resident = this.#residents.get(home);
    return resident ? resident.block.address + offset * LANE_BYTES : { buffer: home, offset };
  }

  #link(arena: Block): void {
    const { offsets } = this.#memory;
    const { inputs, variables, outputs } = this.blueprint;
    let slot = 0;
    this.#tables = this.#calls.map(({ args }) => {
      for (const arg of args) {
        const address =
          typeof arg === 'number' ? arg : arena.address + (offsets.get(arg.buffer)! + arg.offset) * LANE_BYTES;
        writeAddress(this.#table, slot++, address);
      }
      return this.#table.address + (slot - args.length) * ARGUMENT_BYTES;
    });
    const wordsOf = (source: Primitive, offset: number, size: number): Int32Array => {
      const home = this.#homeOf(source);
      const start = offset + (offsets.get(home) ?? 0);
      return (this.#residents.get(home)?.block ?? arena).words.subarray(start, start + size);
    };
    this.#inputs = inputs.map((input) => (offsets.has(input) ? new Lanes(wordsOf(input, 0, input.size)) : undefined));
    this.#outputs = outputs.map(({ source, offset, shape }) => new Lanes(wordsOf(source, offset, sizeOf(shape))));
    this.#updates = variables.flatMap(({ input, update }) => {
      if (!update) return [];
      const words =
        this.#homeOf(update.source) === input ? undefined : wordsOf(update.source, update.offset, input.size);
      return { resident: this.#residents.get(input)!, words };
    });
    this.#arena = arena;
  }

  /** The caller makes sure that the inputs and variables have the sizes that the program was built for. */
  run(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): Tensor[] | Failure {
    const { backend } = this.workspace;
    const arena = this.workspace.arena(this.#memory.size);
    if (arena !== this.#arena) this.#link(arena);
    if (this.workspace.claimArena(this.#table)) {
      this.#calls.forEach(
        ({ kernel }, i) => i >= this.#firstFill && backend.run(kernel.compiled, this.#tables[i], kernel.tiles),
      );
    }
    for (let i = 0; i < inputs.length; i++) {
      if (this.#inputs[i]?.write(inputs[i], INT64_INPUT_BOUND) === false) return 'int64 out of range';
    }
    for (const resident of this.#residents.values()) if (!resident.upload()) return 'int64 out of range';
    for (const { resident } of this.#updates) resident.prepareUpdate();
    for (let i = 0; i < this.#firstFill; i++) {
      const { name, kind, flops, kernel } = this.#calls[i];
      if (i <= this.#firstUpdate) environment.checkDeadline();
      const startMs = observe ? performance.now() : 0;
      if (!backend.run(kernel.compiled, this.#tables[i], kernel.tiles)) return 'index out of range';
      observe?.({ name, kind, compiled: true, startMs, durationMs: performance.now() - startMs, flops });
    }
    const outputs = this.blueprint.outputs.map(({ dtype, shape }, i) => this.#outputs[i].read(dtype, shape));
    for (const { resident, words } of this.#updates) {
      if (words) resident.block.words.set(words);
      resident.commitUpdate();
    }
    return outputs;
  }

  free(): void {
    releaseAll(this.#leases);
  }
}
