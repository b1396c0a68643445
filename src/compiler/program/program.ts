import type { Block } from '../../codegen/backend.js';
import type { DType } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import { locate } from '../../core/status.js';
import { finish, mapInPieces, type Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { debugLog } from '../../platform/settings.js';
import type { StepObserver } from '../../runtime/body-call.js';
import { Refusal, type Primitive, type View } from '../primitives/primitive.js';
import { isWhole } from '../primitives/view.js';
import { separateBorders } from './borders.js';
import { CallBuilder, type Call } from './calls.js';
import { fuse } from './fusion.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';
import { planMemory, type MemoryPlan } from './memory-plan.js';
import { Pace, readInPieces, writeInPieces } from './pace.js';
import { buffersOf, type Argument, type Pass } from './pass.js';
import { placeInPlace } from './placement.js';
import { UpdateWatch, type Resident } from './resident.js';
import { holderOf, releaseAll, type Lease } from './shared.js';
import { stepOf, type Step } from './step.js';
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

const BRIEF_MS = 1;
const BRIEF_LANES = 2 ** 20;
/** Leaving a run while it updates variables takes a copy of them, so a short update is seen through. */
const LONGEST_UPDATE_MS = 4;

/** A backstop for programs that are dropped while their session lives on. */
const dropped = new FinalizationRegistry(releaseAll);

/** A list of generated kernels that computes some views from some inputs, all of fixed shapes. */
export class Program {
  readonly #leases: Lease<unknown>[] = [];
  #calls: Call[] = [];
  readonly #residents = new Map<Primitive, Resident>();
  #homeOf!: (primitive: Primitive) => Primitive;
  #memory!: MemoryPlan;
  #table!: Block;
  /** The calls before this one change no variable. */
  #firstUpdate = Infinity;
  /** The calls from this one on fill borders, which last until another program has used the arena. */
  #firstFill = 0;
  #paces: Pace[] | undefined;
  #isBrief = false;
  #activeRuns = 0;
  #isFreed = false;
  // All of these depend on where the arena is.
  #arena: Block | undefined;
  #tables: number[] = [];
  #inputs: (Lanes | undefined)[] = [];
  #outputs: Lanes[] = [];
  #updates: { readonly resident: Resident; readonly words: Int32Array | undefined }[] = [];

  constructor(
    private readonly workspace: Workspace,
    private readonly blueprint: Blueprint,
  ) {}

  /** Generates the kernels and packs the weights. It must have ended before the first run. */
  *build(): Task<void> {
    const { workspace } = this;
    const { inputs, variables, outputs, checks } = this.blueprint;
    let isBuilt = false;
    const hold = holderOf(this.#leases);
    dropped.register(this, this.#leases);
    try {
      const results = [...outputs, ...variables.flatMap(({ update }) => update ?? [])].map((view) => view.source);
      const groups = yield* fuse([...results, ...checks]);
      const steps = yield* mapInPieces(groups, stepOf);
      const builder = new CallBuilder(workspace, hold);
      yield* builder.take(steps, results);
      const touched = new Set([
        ...builder.steps.flatMap((step) => step.operands.map((view) => view.source)),
        ...results,
      ]);
      const inPlace = new Map<Primitive, Primitive>();
      for (const { cell, input, update } of variables) {
        if (cell.peek().size !== input.size) throw new Refusal('a variable has changed its size');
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
      const argumentOf = (view: View): Argument => this.#locate(view);
      const passesOf = function* (some: readonly Step[]): Task<Pass[]> {
        return (yield* mapInPieces(some, (step) => builder.passesOf(step, argumentOf))).flat();
      };
      const fed = inputs.filter((input) => touched.has(input));
      const kept = results.map(homeOf).filter((home) => !isFixed(home));
      const updating = yield* builder.singleCalls(yield* passesOf(others.slice(firstUpdate)));
      const outside = new Set([...fed, ...kept, ...kinds.keys(), ...updating.flatMap(({ args }) => buffersOf(args))]);
      const computing = yield* builder.chainedCalls(yield* passesOf(others.slice(0, firstUpdate)), outside);
      const calls = [...computing, ...updating];
      if (updating.length) this.#firstUpdate = computing.length;
      this.#memory = planMemory([fed, ...calls.map(({ args }) => buffersOf(args)), kept], kinds);
      this.#firstFill = calls.length;
      this.#calls = [...calls, ...(yield* builder.singleCalls(yield* passesOf(fills)))];
      debugLog(3, () =>
        this.#calls.map(({ name, kind, kernel }) => `${kind}, in ${kernel.tiles} tiles, for ${name}`).join('\n'),
      );
      this.#table = hold(
        workspace.allocate(ARGUMENT_BYTES * this.#calls.reduce((count, call) => count + call.args.length, 0)),
      );
      this.#link(workspace.arena(this.#memory.size));
      isBuilt = true;
    } finally {
      if (!isBuilt) this.free();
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
    this.#enter(this.workspace.arena(this.#memory.size));
    for (let i = 0; i < inputs.length; i++) {
      if (this.#inputs[i]?.write(inputs[i], INT64_INPUT_BOUND) === false) return 'int64 out of range';
    }
    for (const resident of this.#residents.values()) if (!resident.upload()) return 'int64 out of range';
    for (const { resident } of this.#updates) resident.prepareUpdate();
    for (let i = 0; i < this.#firstFill; i++) {
      const { name, kind, flops, kernel } = this.#calls[i];
      if (i <= this.#firstUpdate) environment.checkDeadline();
      const startMs = observe ? performance.now() : 0;
      try {
        if (!backend.run(kernel.compiled, this.#tables[i], kernel.tiles)) return 'index out of range';
      } catch (error) {
        throw this.#interrupted(i, error);
      }
      observe?.({ name, kind, compiled: true, startMs, durationMs: performance.now() - startMs, flops });
    }
    try {
      const { outputs } = this.blueprint;
      const results = new Array<Tensor>(outputs.length);
      for (let i = 0; i < outputs.length; i++) results[i] = this.#outputs[i].read(outputs[i].dtype, outputs[i].shape);
      return results;
    } finally {
      // Even if there is no room for the outputs: some variables have changed already.
      this.#commit();
    }
  }

  #enter(arena: Block): void {
    const { backend } = this.workspace;
    if (arena !== this.#arena) this.#link(arena);
    if (this.workspace.userOf(arena) === this.#table) return;
    // Until the borders are whole, the arena is no one's.
    this.workspace.claimArena(arena, undefined);
    this.#calls.forEach(
      ({ kernel }, i) => i >= this.#firstFill && backend.run(kernel.compiled, this.#tables[i], kernel.tiles),
    );
    this.workspace.claimArena(arena, this.#table);
  }

  /** A call that lost a thread may have left its update half made, and later runs must not take that for whole. */
  #interrupted(call: number, error: unknown): unknown {
    if (call < this.#firstUpdate) return error;
    for (const { resident } of this.#updates) resident.detach();
    return locate(error, 'variables may be partly updated');
  }

  #commit(): void {
    for (const { resident, words } of this.#updates) {
      if (words) resident.block.words.set(words);
      resident.commitUpdate();
    }
  }

  get usesVariables(): boolean {
    return this.#residents.size > 0;
  }

  /** Whether it has shown that it is not worth leaving. */
  get isBrief(): boolean {
    return this.#isBrief;
  }

  /** As `run`, in pieces. It is 'disturbed', without effect, if another run changes a variable under it. */
  *runInPieces(inputs: readonly Tensor[], observe?: StepObserver): Task<Tensor[] | Failure | 'disturbed'> {
    const arena = this.workspace.borrowArena(this.#memory.size);
    this.#activeRuns++;
    try {
      return yield* this.#runPieces(arena.value, inputs, observe);
    } finally {
      arena.release();
      if (!--this.#activeRuns && this.#isFreed) this.free();
    }
  }

  *#runPieces(arena: Block, inputs: readonly Tensor[], observe?: StepObserver): Task<Tensor[] | Failure | 'disturbed'> {
    const { backend } = this.workspace;
    const paces = (this.#paces ??= this.#calls
      .slice(0, this.#firstFill)
      .map(({ kernel }) => new Pace(backend, kernel)));
    const expectedMsFrom = (first: number): number => paces.slice(first).reduce((ms, pace) => ms + pace.expectedMs, 0);
    this.#enter(arena);
    const [inputLanes, outputLanes] = [this.#inputs, this.#outputs];
    for (const resident of this.#residents.values()) if (!resident.upload()) return 'int64 out of range';
    const updates = new UpdateWatch(
      [...this.#residents.values()],
      this.#updates.map(({ resident }) => resident),
    );
    const resume = (): boolean => {
      if (arena !== this.#arena) this.#link(arena);
      return updates.isUndisturbed;
    };
    for (const [i, lanes] of inputLanes.entries()) {
      if (lanes && !(yield* writeInPieces(lanes, inputs[i], INT64_INPUT_BOUND))) return 'int64 out of range';
    }
    if (!resume()) return 'disturbed';
    let canLeave = true;
    for (const [i, pace] of paces.entries()) {
      const { name, kind, flops, kernel } = this.#calls[i];
      if (i === this.#firstUpdate) updates.begin((canLeave = expectedMsFrom(i) > LONGEST_UPDATE_MS));
      const startMs = observe ? performance.now() : 0;
      for (let tile: number | undefined = 0; tile < kernel.tiles;) {
        try {
          tile = pace.runPiece(this.#tables[i], tile);
        } catch (error) {
          throw this.#interrupted(i, error);
        }
        if (tile === undefined) return 'index out of range';
        if (canLeave && (yield) && !resume()) return 'disturbed';
      }
      observe?.({ name, kind, compiled: true, startMs, durationMs: performance.now() - startMs, flops });
    }
    const outputs: Tensor[] = [];
    for (const [i, { dtype, shape }] of this.blueprint.outputs.entries()) {
      const reading = readInPieces(outputLanes[i], dtype, shape);
      outputs.push(canLeave ? yield* reading : finish(reading));
    }
    if (!resume()) return 'disturbed';
    updates.begin(false);
    this.#commit();
    this.#isBrief = expectedMsFrom(0) < BRIEF_MS && this.#memory.size < BRIEF_LANES;
    return outputs;
  }

  /** Runs that are under way finish first. */
  free(): void {
    this.#isFreed = true;
    if (!this.#activeRuns) releaseAll(this.#leases);
  }
}
