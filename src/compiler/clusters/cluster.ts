import type { DType } from '../../core/dtype.js';
import { finish, Gate, type Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import type { Environment } from '../../kernel/context.js';
import { isWeight } from '../../kernel/weights.js';
import { debugLog } from '../../platform/debug.js';
import type { ClusterOutcome, StepObserver } from '../../runtime/body-call.js';
import { callsFunctions } from '../lowering/evaluator.js';
import { crossesEdge } from '../lowering/operand.js';
import type { Volatile } from '../lowering/variables.js';
import type { Failure } from '../program/program.js';
import { CompileJob } from './compile-job.js';
import { Origin } from './eligibility.js';
import { EntryTable, type Entry } from './entry-table.js';
import { Patience } from './patience.js';
import { leavePlain, PlainReason } from './plain-reasons.js';
import { Specialization } from './specialization.js';
import { specialize, type Compilation } from './specialize.js';
import { unrollingFactorOf } from './unrolling.js';

/** A value that changes again within this many runs is read on every run from then on, and no longer folded. */
const RUNS_THAT_REPAY_FOLDING = 8;
/** After this many such changes in a row, compiling again is given up. */
const MAX_QUICK_CHANGES = 16;

/** A run that others have made start again this often is not left any more. */
const MAX_DISTURBANCES = 3;
/** A deadline further off than this is looked at between steps only. */
const NEAR_DEADLINE_MS = 60_000;

/** Splits the cluster's body again, without the nodes that `isExcluded` picks. */
export type Splitter = (isExcluded: (node: BodyNode) => boolean) => Body;

/** A stretch of nodes that is compiled for each set of input shapes. */
export class Cluster {
  readonly #compilation: Compilation;
  readonly #entries: EntryTable;
  readonly #fallbacks = new Map<string, Body>();
  /** The inputs that are folded in for as long as they are the same tensors. */
  readonly #steady = new Map<number, Tensor | undefined>();
  readonly #volatile: Volatile = new WeakMap();
  /** A GPU's tensors cannot go to plain kernels. */
  readonly #patience: Patience | undefined;
  #job: CompileJob | undefined;
  readonly #compiling = new Gate(1);
  #seeksWeights: boolean;
  #lastRun: number | undefined;
  #runsSinceChange = 0;
  #quickChanges = 0;

  constructor(
    compilation: Compilation,
    private readonly body: Body,
    origins: readonly Origin[],
    private readonly split: Splitter,
  ) {
    this.#compilation = { ...compilation, unrolling: unrollingFactorOf(body, origins) };
    this.#entries = new EntryTable(origins);
    this.#patience = 'programOf' in compilation.workspace ? undefined : new Patience(body);
    this.#seeksWeights = !!compilation.takesWeights;
    body.parameters.forEach(({ op }, i) => {
      if (origins[i] === Origin.Constant || op.outputs[0].dtype === 'resource') this.#steady.set(i, undefined);
    });
  }

  /** Compiling is a task, and so is a long program in a run that is asynchronous or has a deadline. */
  run(
    inputs: readonly Tensor[],
    environment: Environment,
    observe?: StepObserver,
  ): ClusterOutcome | Task<ClusterOutcome> {
    if (this.#seeksWeights) this.#adoptWeights(inputs);
    const entry = this.#find(inputs);
    if (entry) this.#patience?.noteReuse();
    else if (this.#patience?.allowsCompiling(this.#sizeOfData(inputs)) === false)
      return this.#allPlain(PlainReason.shapesNeverRepeat);
    if (!entry || (entry instanceof Specialization && this.#needsPieces(entry, environment)))
      return this.#runInPieces(inputs, environment, observe);
    return this.#runWhole(entry, inputs, environment, observe);
  }

  #sizeOfData(inputs: readonly Tensor[]): number {
    return inputs.reduce((sum, { size }, i) => sum + (this.#steady.has(i) ? 0 : size), 0);
  }

  #needsPieces(entry: Specialization, { canWait, deadline = Infinity }: Environment): boolean {
    if (!canWait) return deadline < Infinity && !entry.isBrief && deadline < performance.now() + NEAR_DEADLINE_MS;
    return !entry.isBrief || (entry.usesVariables && this.#compilation.workspace.gates.variables.isFull);
  }

  #runWhole(entry: Entry, inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): ClusterOutcome {
    this.#count(environment);
    return entry instanceof Specialization ? this.#outcomeOf(entry, entry.run(inputs, environment, observe)) : entry;
  }

  /** All the iterations of a loop count as one run, or training would compile its body again in every step. */
  #count({ runNumber }: Environment): void {
    if (!runNumber || runNumber !== this.#lastRun) this.#runsSinceChange++;
    this.#lastRun = runNumber;
  }

  #outcomeOf(entry: Specialization, outputs: Tensor[] | Failure): ClusterOutcome {
    if (typeof outputs !== 'string') return outputs;
    if (outputs === 'int64 out of range') return this.#withoutInt64();
    const { narrowed } = entry;
    if (!narrowed.size) return this.#allPlain(PlainReason.failedCheck);
    return this.#fallback(
      this.#keyOf(narrowed),
      (node) => narrowed.has(node),
      () => PlainReason.tooWide,
    );
  }

  *#runInPieces(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): Task<ClusterOutcome> {
    const { gates } = this.#compilation.workspace;
    for (let disturbances = 0; ;) {
      let entry = this.#find(inputs);
      if (!entry) {
        const compiling = this.#compile(inputs, environment);
        entry = yield* environment.canWait ? this.#compiling.admit(compiling) : compiling;
      }
      if (!(entry instanceof Specialization && this.#needsPieces(entry, environment)))
        return this.#runWhole(entry, inputs, environment, observe);
      let attempt = this.#attempt(entry, inputs, environment, observe);
      const canLeave = environment.canWait && disturbances < MAX_DISTURBANCES;
      if (canLeave) attempt = gates.arenas.admit(attempt);
      if (canLeave && entry.usesVariables) attempt = gates.variables.admit(attempt);
      const outputs = canLeave ? yield* attempt : finish(attempt, () => environment.checkDeadline());
      if (outputs === 'disturbed') disturbances++;
      else if (outputs) return this.#outcomeOf(entry, outputs);
    }
  }

  /** Undefined if `entry` went out of date while the run waited at a gate. */
  *#attempt(
    entry: Specialization,
    inputs: readonly Tensor[],
    environment: Environment,
    observe?: StepObserver,
  ): Task<Tensor[] | Failure | 'disturbed' | undefined> {
    if (this.#find(inputs) !== entry) return undefined;
    this.#count(environment);
    return yield* entry.runInPieces(inputs, observe);
  }

  /** What is compiled for these inputs, and still holds. */
  #find(inputs: readonly Tensor[]): Entry | undefined {
    if (this.#quickChanges >= MAX_QUICK_CHANGES) return this.#allPlain(PlainReason.changesTooOften);
    if (this.#steady.size) this.#checkSteadyInputs(inputs);
    const entry = this.#entries.find(inputs);
    const changed = entry instanceof Specialization && entry.changedVariables();
    if (!changed) return entry;
    if (this.#forgetAll()) changed.forEach((cell) => this.#volatile.set(cell, this.#volatile.get(cell) ?? false));
    return undefined;
  }

  #adoptWeights(inputs: readonly Tensor[]): void {
    this.#seeksWeights = false;
    inputs.forEach((input, i) => isWeight(input) && this.#steady.set(i, input));
  }

  #checkSteadyInputs(inputs: readonly Tensor[]): void {
    let isQuick: boolean | undefined;
    for (const [i, last] of this.#steady) {
      if (last === inputs[i]) continue;
      if (last) isQuick ??= this.#forgetAll();
      if (last && isQuick) this.#steady.delete(i);
      else this.#steady.set(i, inputs[i]);
    }
  }

  /** Drops all that was compiled, and says whether it had served too few runs to have paid. */
  #forgetAll(): boolean {
    const isQuick = this.#runsSinceChange < RUNS_THAT_REPAY_FOLDING;
    this.#quickChanges = isQuick ? this.#quickChanges + 1 : 0;
    this.#runsSinceChange = 0;
    this.free();
    return isQuick;
  }

  /** Returns the memory and code of all that was compiled. */
  free(): void {
    this.#job?.cancel();
    this.#job = undefined;
    this.#entries.clear();
  }

  /** A job that another run has begun is finished first, whatever its shapes. */
  *#compile(inputs: readonly Tensor[], environment: Environment): Task<Entry> {
    for (;;) {
      let entry = this.#find(inputs);
      if (entry) return entry;
      if (!this.#job || this.#job.isOver) {
        this.#job = new CompileJob(environment, (shared) =>
          this.#specialize(inputs, shared, () => (entry = this.#allPlain(PlainReason.uninitialized))),
        );
      }
      const job = this.#job;
      yield* job.drive(environment);
      if (this.#job === job) this.#job = undefined;
      if (entry) return entry;
    }
  }

  /** `putOff` is called where nothing is kept, since the next run may do better. */
  *#specialize(inputs: readonly Tensor[], environment: Environment, putOff: () => void): Task<void> {
    const started = performance.now();
    const isKnown = inputs.map((input, i) => this.#entries.isKeyed(input, i) || this.#steady.has(i));
    const outcome = yield* specialize(this.#compilation, this.body, inputs, isKnown, this.#volatile, environment);
    if (outcome instanceof Specialization) {
      debugLog(
        1,
        () =>
          `compiled ${this.body.nodes.length} nodes to ${outcome.stepCount} steps in ${(performance.now() - started).toFixed(1)} ms, for ${this.body.name}`,
      );
    } else if (outcome.isTemporary) {
      return putOff();
    }
    this.#entries.keep(inputs, outcome instanceof Specialization ? outcome : this.#without(outcome.nodes));
  }

  #allPlain(reason: string): Body {
    leavePlain(this.body.nodes, () => reason);
    return this.body;
  }

  #fallback(key: string, isExcluded: (node: BodyNode) => boolean, reasonOf: (node: BodyNode) => string): Body {
    if (!this.#fallbacks.has(key)) {
      if (this.#fallbacks.size >= MAX_QUICK_CHANGES) return this.#allPlain(PlainReason.splitTooOften);
      leavePlain(this.body.nodes.filter(isExcluded), reasonOf);
      this.#fallbacks.set(key, this.split(isExcluded));
    }
    return this.#fallbacks.get(key)!;
  }

  #keyOf(nodes: ReadonlySet<BodyNode>): string {
    return this.body.nodes.flatMap((node, i) => (nodes.has(node) ? [i] : [])).join();
  }

  #without(refused: ReadonlySet<BodyNode>): Body {
    // What cannot cross a cluster's edge takes all that touch its dtype to the plain path together.
    const dtypesOf = ({ op }: BodyNode): DType[] => [...op.inputs, ...op.outputs].map((port) => port.dtype);
    const isForHost = !('programOf' in this.#compilation.workspace);
    const lost = new Set([...refused].flatMap(dtypesOf).filter((dtype) => !crossesEdge(dtype, isForHost)));
    const lostBy = (node: BodyNode): DType | undefined => dtypesOf(node).find((dtype) => lost.has(dtype));
    return this.#fallback(
      this.#keyOf(refused),
      (node) => refused.has(node) || lostBy(node) !== undefined,
      (node) => (refused.has(node) ? node.whyPlain! : PlainReason[lostBy(node) === 'variant' ? 'list' : 'pair']),
    );
  }

  #withoutInt64(): Body {
    const takesInt64 = (edge: Edge): boolean => dtypeOfEdge(edge) === 'int64' && edge.node.op.type !== 'Const';
    const touchesInt64Variable = ({ op }: BodyNode): boolean => op.type !== 'Const' && op.attrs.dtype === 'int64';
    return this.#fallback(
      'int64',
      (node) => node.inputs.some(takesInt64) || touchesInt64Variable(node) || callsFunctions(node.op),
      () => PlainReason.tooWide,
    );
  }
}
