// The executor: a stack of frames that can be left at any step, and taken up again.
import type { FastLoops } from '../core/fast-loops.js';
import { tooSlow, type Meter } from '../core/meter.js';
import { invalidArgument, locate, resourceExhausted, StatusError } from '../core/status.js';
import { isTask, type Task } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode } from '../graph/body.js';
import { describeNode } from '../graph/names.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import type { FunctionCall, Value } from '../kernel/definition.js';
import { ResourceStore } from '../kernel/resources.js';
import { dereferenced } from '../kernel/variable-cell.js';
import type { FileSystem } from '../platform/file-system.js';
import type { ClusterNode, ClusterOutcome, StepObserver } from './body-call.js';
import { Frame, missingStepError, type Pause, type Step } from './frame.js';
import type { Program } from './program.js';
import { RoutineFrame } from './routine-frame.js';
import { TaskFrame } from './task-frame.js';
import { WaitFrame } from './wait-frame.js';
import { computeAside, type Trial } from './workers/compute-aside.js';
import { OpCost } from './workers/cost.js';

/** Under the default time limit, a run reads the clock only once in this many checks, and a short run never. */
const CHECKS_PER_READING = 64;

const FRAME_BYTES_PER_NODE = 32;

/** What the runs of one session share. */
export interface Host {
  readonly program: Program;
  readonly resources: ResourceStore;
  readonly files: FileSystem;
  readonly meter: Meter;
}

let runCount = 0;

export type Progress = 'done' | Pause;

/** One run, from its first step to its results. After it has thrown, it cannot go on. */
export class Execution implements Environment {
  /** Set once `advance` has answered `'done'`. */
  results: readonly Tensor[] | undefined = undefined;
  observe: StepObserver | undefined = undefined;
  signal: AbortSignal | undefined = undefined;
  /** Whether its driver is asynchronous. */
  canWait = false;
  trial: Trial | undefined = undefined;
  readonly runNumber = ++runCount;
  readonly fresh: Tensor[] = [];
  readonly #host: Host;
  #top: Frame | undefined = undefined;
  /** What the top frame's last callee gave, until that frame resumes. */
  #returned: readonly Tensor[] | undefined = undefined;
  #callDepth = 0;
  #callCount = 0;
  #stepResources: ResourceStore | undefined = undefined;
  #checks = 0;
  #unfollow: (() => void) | undefined = undefined;
  // Times are as `performance.now()`.
  #timeout: { readonly ms: number; readonly deadline: number; readonly option?: string } | undefined = undefined;
  #defaultDeadline: number | undefined = undefined;
  #yieldAt: number | undefined = undefined;

  constructor(host: Host) {
    this.#host = host;
  }

  get program(): Program {
    return this.#host.program;
  }

  get loops(): FastLoops | undefined {
    return this.#host.program.loops;
  }

  get resources(): ResourceStore {
    return this.#host.resources;
  }

  get stepResources(): ResourceStore {
    return (this.#stepResources ??= new ResourceStore());
  }

  get files(): FileSystem {
    return this.#host.files;
  }

  get frameKey(): string {
    let loops = '';
    let frame = this.#top!;
    for (; !frame.callee && frame.parent; frame = frame.parent) loops = frame.loopKey + loops;
    return `${(frame.callId ||= ++this.#callCount)}${frame.loopKey}${loops}`;
  }

  /** Counts from now; undefined for the default limit. `option` is what set it, if not the session's limits. */
  setTimeout(ms: number | undefined, option?: string): void {
    this.#timeout = ms === undefined ? undefined : { ms, deadline: performance.now() + ms, option };
    this.#defaultDeadline = undefined;
  }

  checkDeadline(): void {
    if (this.signal?.aborted) throw new StatusError('CANCELLED', 'the run was aborted', { cause: this.signal.reason });
    const { meter } = this.#host;
    meter.checkTaskDeadline();
    if (this.#timeout) {
      if (performance.now() > this.#timeout.deadline) throw tooSlow('the run', this.#timeout.ms, this.#timeout.option);
    } else if (++this.#checks === CHECKS_PER_READING) {
      this.#checks = 0;
      const [now, { timeoutMs }] = [performance.now(), meter.limits];
      if (now > (this.#defaultDeadline ??= now + timeoutMs)) throw tooSlow('the run', timeoutMs);
    }
    this.trial?.check();
  }

  held(): unknown {
    const frames: Frame[] = [];
    for (let frame = this.#top; frame; frame = frame.parent) frames.push(frame);
    return [frames, this.#returned, this.#stepResources];
  }

  get deadline(): number {
    return this.#timeout?.deadline ?? Infinity;
  }

  /** What the run waits for, unless that is a feed. */
  get awaited(): Promise<void> | undefined {
    return this.#top?.awaited;
  }

  /** To be called when the run has thrown, or is not to go on. */
  abandon(): void {
    for (; this.#top; this.#top = this.#top.parent) this.#top.abandon();
    this.#unfollow?.();
  }

  push(frame: Frame): void {
    frame.parent = this.#top;
    this.#top = frame;
    if (frame.callee) this.#callDepth++;
  }

  /** Runs until the end, until a feed is needed, or until the first step that ends past `budgetMs` from now. */
  advance(budgetMs?: number): Progress {
    const { meter } = this.#host;
    const outerRun = meter.run;
    const outerMeter = meter.enter();
    meter.run = this;
    this.#yieldAt = budgetMs === undefined ? undefined : performance.now() + budgetMs;
    try {
      const progress = this.#advance();
      if (progress === 'done') this.#unfollow?.();
      else this.#unfollow ??= meter.follow(this);
      return progress;
    } catch (error) {
      this.abandon();
      throw error;
    } finally {
      meter.run = outerRun;
      meter.leave(outerMeter);
    }
  }

  #advance(): Progress {
    this.checkDeadline();
    while (this.#top) {
      const frame = this.#top;
      const returned = this.#returned;
      this.#returned = undefined;
      const outcome = frame.resume(this, returned);
      if (typeof outcome === 'string') return outcome;
      if (outcome instanceof Frame) this.push(outcome);
      else this.#pop(frame, outcome);
      if (this.#top && this.shouldYield()) return 'yielded';
    }
    return 'done';
  }

  #pop(frame: Frame, results: readonly Tensor[]): void {
    if (frame.callee) this.#callDepth--;
    this.#top = frame.parent;
    if (this.#top) this.#returned = results;
    else this.results = results;
  }

  /** Frames ask this after each step. It throws once the run is late or aborted. */
  shouldYield(): boolean {
    this.checkDeadline();
    return this.#yieldAt !== undefined && performance.now() >= this.#yieldAt;
  }

  /** Gives the step's outputs, or a frame that will. It may overwrite `values`. */
  perform(step: Step, values: Value[]): readonly Value[] | Frame {
    const { kind, node } = step;
    this.#host.meter.beginStep(values);
    if (this.fresh.length) this.fresh.length = 0;
    if (kind === 'cluster') return this.#performCluster(node as ClusterNode, values);
    if (kind === 'missing') throw missingStepError(step);
    const startMs = this.observe ? performance.now() : 0;
    let outcome;
    try {
      if (kind === 'routine') outcome = new RoutineFrame(node, values, this);
      else outcome = (this.canWait && this.computeAside(node.op, values)) || node.op.compute(values, this);
    } catch (error) {
      throw this.locate(error, node);
    }
    if (this.canWait && isTask(outcome)) return new TaskFrame(this.#attendTask(node, outcome, startMs));
    if (this.observe) this.#report(node, startMs);
    return outcome as readonly Value[] | Frame;
  }

  computeAside(op: BoundOp, values: readonly Value[]): readonly Tensor[] | Task<readonly Tensor[]> | undefined {
    const cost = OpCost.of(op);
    return cost ? computeAside(op, cost, op.tensorsOf(values), this) : undefined;
  }

  *#attendTask(node: BodyNode, task: Task<readonly Tensor[]>, startMs: number): Task<readonly Tensor[]> {
    try {
      return yield* task;
    } catch (error) {
      throw this.locate(error, node);
    } finally {
      if (this.observe) this.#report(node, startMs);
    }
  }

  /** Times, and locates the errors of, a step that a frame carries out itself. */
  attend<T>({ node }: Step, work: () => T): T {
    const startMs = this.observe ? performance.now() : 0;
    try {
      return work();
    } catch (error) {
      throw this.locate(error, node);
    } finally {
      if (this.observe) this.#report(node, startMs);
    }
  }

  #performCluster(cluster: ClusterNode, values: Value[]): readonly Tensor[] | Frame {
    try {
      for (let i = 0; i < values.length; i++) values[i] = dereferenced(values[i]);
    } catch (error) {
      throw this.locate(error, cluster);
    }
    const answer = cluster.run(values as Tensor[], this, this.observe);
    if (typeof answer === 'function') return new WaitFrame(`the output of node '${cluster.name}'`, answer);
    if (isTask(answer)) return new TaskFrame(this.#followTask(answer, values as Tensor[]), values);
    return this.#follow(answer, values as Tensor[]);
  }

  #follow(outcome: ClusterOutcome, inputs: readonly Tensor[]): readonly Tensor[] | Frame {
    return 'nodes' in outcome ? this.#host.program.planOf(outcome).start(inputs) : outcome;
  }

  *#followTask(task: Task<ClusterOutcome>, inputs: readonly Tensor[]): Task<readonly Tensor[] | Frame> {
    return this.#follow(yield* task, inputs);
  }

  #report({ name, op, whyPlain: reason }: BodyNode, startMs: number): void {
    this.observe!({ name, kind: op.type, compiled: false, reason, startMs, durationMs: performance.now() - startMs });
  }

  /** The frame of a function call, yet to be pushed. A `body` runs as it is, in the function's place. */
  call({ callee, args, body }: FunctionCall & { readonly body?: Body }): Frame {
    const { program, meter } = this.#host;
    const maxCallDepth = meter.limits.callDepth;
    if (this.#callDepth >= maxCallDepth)
      throw resourceExhausted(`calling '${callee.name}' would nest more than ${maxCallDepth} calls (limits.callDepth)`);
    const plan = body ? program.planOf(body) : program.planOfFunction(callee);
    const { parameters } = plan.body;
    let fits = args.length === parameters.length;
    for (let i = 0; fits && i < args.length; i++) fits = args[i].dtype === parameters[i].op.outputs[0].dtype;
    if (!fits) {
      const wanted = parameters.map(({ op }) => op.outputs[0].dtype).join(', ');
      const given = args.map((arg) => arg.dtype).join(', ');
      throw invalidArgument(`function '${callee.name}' takes (${wanted}), but was given (${given})`);
    }
    meter.beginStep(args);
    meter.charge(0, FRAME_BYTES_PER_NODE * plan.body.nodes.length);
    const frame = plan.start(args);
    frame.callee = callee;
    return frame;
  }

  /** Names `node`, and the function that is running. */
  locate(error: unknown, { name, op }: BodyNode): StatusError {
    let frame = this.#top;
    while (frame && !frame.callee) frame = frame.parent;
    return locate(error, describeNode(name, op.type) + (frame ? ` in function '${frame.callee!.name}'` : ''));
  }
}
