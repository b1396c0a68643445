import { ARGUMENT_BYTES, type Block, type CompiledKernel, type KernelCall } from '../../codegen/backend.js';
import { locate } from '../../core/status.js';
import { finish, type Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import { debugLog } from '../../platform/debug.js';
import type { StepObserver } from '../../runtime/body-call.js';
import { burstsOf } from './bursts.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';
import { layOut, type Blueprint, type Layout, type Span } from './layout.js';
import type { Loan } from './loans.js';
import { Pace, readInPieces, writeInPieces } from './pace.js';
import { UpdateWatch, type Resident } from './resident.js';
import { holderOf, releaseAll, type Lease } from './shared.js';
import { smallOutputsOf, type SmallOutputs } from './small-outputs.js';
import { writeAddress, type Workspace } from './workspace.js';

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
  #layout!: Layout;
  #table!: Block;
  // What a run reads of the layout. Among many shapes each is far from the caches, and every object costs a wait.
  /** For each call before the fills: its kernel, its tiles, and where in the table its arguments are. */
  #steps!: (CompiledKernel | number)[];
  #results!: Layout['outputs'];
  #tableAddress = 0;
  #arenaSize = 0;
  #hasFills = false;
  #borrow: Layout['borrow'];
  usesVariables = false;
  #paces: Pace[] | undefined;
  /** Undefined where there are none. */
  #bursts: Map<number, KernelCall[]> | undefined;
  #smallOutputs: SmallOutputs | undefined;
  #isBrief = false;
  #hasRun = false;
  #isSettled = false;
  #activeRuns = 0;
  #isFreed = false;
  // All of these depend on where the arena is.
  #arena: Block | undefined;
  #inputs: (Lanes | undefined)[] = [];
  #outputs: Lanes[] = [];
  #updates: { readonly resident: Resident; readonly words: Int32Array | undefined }[] = [];

  constructor(
    private readonly workspace: Workspace,
    /** Until it is built. */
    private blueprint: Blueprint | undefined,
  ) {}

  /** Generates the kernels and packs the weights. It must have ended before the first run. */
  *build(): Task<void> {
    const { workspace } = this;
    let isBuilt = false;
    const hold = holderOf(this.#leases);
    dropped.register(this, this.#leases);
    try {
      const { calls, args, arenaSize, firstFill, residents, borrow, outputs } = (this.#layout = yield* layOut(
        workspace,
        this.blueprint!,
        hold,
      ));
      debugLog(3, () =>
        calls.map(({ name, kind, kernel }) => `${kind}, in ${kernel.tiles} tiles, for ${name}`).join('\n'),
      );
      this.#table = hold(workspace.allocate(ARGUMENT_BYTES * args.length));
      this.#steps = calls.slice(0, firstFill).flatMap(({ kernel, slot }) => [kernel.compiled, kernel.tiles, slot]);
      this.#results = outputs;
      this.#tableAddress = this.#table.address;
      this.#arenaSize = arenaSize;
      this.#hasFills = firstFill < calls.length;
      this.#borrow = borrow;
      this.usesVariables = residents.length > 0;
      this.#link(workspace.arena(arenaSize));
      const bursts = burstsOf(this.#layout, workspace.backend.threads, (slot) => this.#addressOf(slot));
      if (bursts.size) this.#bursts = bursts;
      this.#smallOutputs = smallOutputsOf(outputs);
      isBuilt = true;
    } finally {
      this.blueprint = undefined;
      if (!isBuilt) this.free();
      workspace.freeScratch();
    }
  }

  get stepCount(): number {
    return this.#layout.calls.length;
  }

  #link(arena: Block): void {
    const { args, isInArena, inputs, outputs, updates } = this.#layout;
    for (let slot = 0; slot < args.length; slot++)
      writeAddress(this.#table, slot, args[slot] + (isInArena[slot] ? arena.address : 0));
    const wordsOf = ({ block = arena, start, size }: Span): Int32Array => block.words.subarray(start, start + size);
    this.#inputs = inputs.map((span) => span && new Lanes(wordsOf(span)));
    this.#outputs = outputs.map(({ span }) => new Lanes(wordsOf(span)));
    this.#updates = updates.map(({ resident, span }) => ({ resident, words: span && wordsOf(span) }));
    this.#arena = arena;
  }

  #addressOf(slot: number): number {
    return this.#tableAddress + slot * ARGUMENT_BYTES;
  }

  /** The caller makes sure that the inputs and variables have the sizes that the program was built for. */
  run(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): Tensor[] | Failure {
    const loan = this.#borrow?.(inputs);
    try {
      return this.#runWhole(inputs, loan, environment, observe);
    } finally {
      loan?.end();
    }
  }

  #runWhole(
    inputs: readonly Tensor[],
    loan: Loan | undefined,
    environment: Environment,
    observe?: StepObserver,
  ): Tensor[] | Failure {
    const { backend } = this.workspace;
    const [steps, { usesVariables }] = [this.#steps, this];
    if (!this.#isSettled) this.#settle(!environment.canWait && (environment.deadline ?? Infinity) === Infinity);
    this.#enter(this.workspace.arena(this.#arenaSize));
    loan?.link(this.#table);
    for (let i = 0; i < inputs.length; i++) {
      if (this.#inputs[i]?.write(inputs[i], INT64_INPUT_BOUND) === false) return 'int64 out of range';
    }
    if (usesVariables) {
      for (const resident of this.#layout.residents) if (!resident.upload()) return 'int64 out of range';
      for (const { resident } of this.#updates) resident.prepareUpdate();
    }
    for (let i = 0; 3 * i < steps.length; i++) {
      const tiles = steps[3 * i + 1] as number;
      if (!usesVariables || i <= this.#layout.firstUpdate) environment.checkDeadline();
      const startMs = observe ? performance.now() : 0;
      const burst = observe ? undefined : this.#bursts?.get(i);
      try {
        const succeeded = burst
          ? backend.runInTurn(burst, tiles)
          : backend.run(steps[3 * i] as CompiledKernel, this.#addressOf(steps[3 * i + 2] as number), tiles);
        if (!succeeded) return 'index out of range';
      } catch (error) {
        throw this.#interrupted(i, error);
      }
      if (observe) this.#report(i, startMs, observe);
      if (burst) i += burst.length - 1;
    }
    try {
      const outputs = this.#results;
      const results = new Array<Tensor>(outputs.length);
      const small = this.#smallOutputs?.(this.#outputs);
      for (let i = 0; i < outputs.length; i++)
        results[i] = loan?.outputs[i] ?? small?.[i] ?? this.#outputs[i].handOut(outputs[i].dtype, outputs[i].shape);
      return results;
    } finally {
      // Even if there is no room for the outputs: some variables have changed already.
      if (usesVariables) this.#commit();
    }
  }

  #report(call: number, startMs: number, observe: StepObserver): void {
    const { name, kind, flops } = this.#layout.calls[call];
    observe({ name, kind, compiled: true, startMs, durationMs: performance.now() - startMs, flops });
  }

  /** A second run shows that there will be many. Those that may not hold up their caller each do a part. */
  #settle(mayTakeLong: boolean): void {
    if (this.#hasRun) {
      do this.#isSettled = this.workspace.backend.settle();
      while (mayTakeLong && !this.#isSettled);
    }
    this.#hasRun = true;
  }

  #enter(arena: Block): void {
    const { workspace } = this;
    if (arena !== this.#arena) this.#link(arena);
    if (this.#hasFills && workspace.userOf(arena) === this.#table) return;
    // Until the borders are whole, the arena is no one's.
    workspace.claimArena(arena, undefined);
    if (!this.#hasFills) return;
    const { calls, firstFill } = this.#layout;
    for (let i = firstFill; i < calls.length; i++)
      workspace.backend.run(calls[i].kernel.compiled, this.#addressOf(calls[i].slot), calls[i].kernel.tiles);
    workspace.claimArena(arena, this.#table);
  }

  /** A call that lost a thread may have left its update half made, and later runs must not take that for whole. */
  #interrupted(call: number, error: unknown): unknown {
    if (call < this.#layout.firstUpdate) return error;
    for (const { resident } of this.#updates) resident.detach();
    return locate(error, 'variables may be partly updated');
  }

  #commit(): void {
    for (const { resident, words } of this.#updates) {
      if (words) resident.block.words.set(words);
      resident.commitUpdate();
    }
  }

  /** Whether it has shown that it is not worth leaving. */
  get isBrief(): boolean {
    return this.#isBrief;
  }

  /** As `run`, in pieces. It is 'disturbed', without effect, if another run changes a variable under it. */
  *runInPieces(inputs: readonly Tensor[], observe?: StepObserver): Task<Tensor[] | Failure | 'disturbed'> {
    const arena = this.workspace.borrowArena(this.#layout.arenaSize);
    this.#activeRuns++;
    let loan: Loan | undefined;
    try {
      loan = this.#layout.borrow?.(inputs);
      return yield* this.#runPieces(arena.value, inputs, loan, observe);
    } finally {
      loan?.end();
      arena.release();
      if (!--this.#activeRuns && this.#isFreed) this.free();
    }
  }

  *#runPieces(
    arena: Block,
    inputs: readonly Tensor[],
    loan: Loan | undefined,
    observe?: StepObserver,
  ): Task<Tensor[] | Failure | 'disturbed'> {
    const { backend } = this.workspace;
    const { calls, firstUpdate, firstFill, arenaSize, residents } = this.#layout;
    const paces = (this.#paces ??= calls.slice(0, firstFill).map(({ kernel }) => new Pace(backend, kernel)));
    const expectedMsFrom = (first: number): number => paces.slice(first).reduce((ms, pace) => ms + pace.expectedMs, 0);
    if (!this.#isSettled) this.#settle(false);
    this.#enter(arena);
    const [inputLanes, outputLanes] = [this.#inputs, this.#outputs];
    for (const resident of residents) if (!resident.upload()) return 'int64 out of range';
    const updates = new UpdateWatch(
      residents,
      this.#updates.map(({ resident }) => resident),
    );
    const resume = (): boolean => {
      if (arena !== this.#arena) this.#link(arena);
      loan?.link(this.#table);
      return updates.isUndisturbed;
    };
    for (const [i, lanes] of inputLanes.entries()) {
      if (lanes && !(yield* writeInPieces(lanes, inputs[i], INT64_INPUT_BOUND))) return 'int64 out of range';
    }
    if (!resume()) return 'disturbed';
    let canLeave = true;
    for (const [i, pace] of paces.entries()) {
      const { kernel, slot } = calls[i];
      if (i === firstUpdate) updates.begin((canLeave = expectedMsFrom(i) > LONGEST_UPDATE_MS));
      const startMs = observe ? performance.now() : 0;
      for (let tile: number | undefined = 0; tile < kernel.tiles;) {
        try {
          tile = pace.runPiece(this.#addressOf(slot), tile);
        } catch (error) {
          throw this.#interrupted(i, error);
        }
        if (tile === undefined) return 'index out of range';
        if (canLeave && (yield) && !resume()) return 'disturbed';
      }
      if (observe) this.#report(i, startMs, observe);
    }
    const outputs: Tensor[] = [];
    for (const [i, { dtype, shape }] of this.#layout.outputs.entries()) {
      const reading = readInPieces(outputLanes[i], dtype, shape);
      outputs.push(loan?.outputs[i] ?? (canLeave ? yield* reading : finish(reading)));
    }
    if (!resume()) return 'disturbed';
    updates.begin(false);
    this.#commit();
    this.#isBrief = expectedMsFrom(0) < BRIEF_MS && arenaSize < BRIEF_LANES;
    return outputs;
  }

  /** Runs that are under way finish first. */
  free(): void {
    this.#isFreed = true;
    if (!this.#activeRuns) releaseAll(this.#leases);
  }
}
