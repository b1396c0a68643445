// The workers that compute long plain ops. They start on need, and keep the process alive only while a run uses them.
import { currentMeter } from '../../core/meter.js';
import { messageOf, StatusError } from '../../core/status.js';
import { Gate, type Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { debugLog } from '../../platform/debug.js';
import { settings } from '../../platform/settings.js';
import { largeWorkerScript, type WorkerScript, type WorkerThread } from '../../platform/worker-api.js';
import { startWorker } from '../../platform/workers.js';
import { buffersOf, packAll, READY, unpackAll, type OpReply, type OpRequest } from './wire.js';

/** Two, even on one core, so that one long op does not hold up all others. */
const [LEAST_WORKERS, MOST_WORKERS] = [2, 8];

export interface Computed {
  readonly outputs: Tensor[];
  readonly ms: number;
}

const ignore = (): void => {};

class OpWorker {
  state: 'starting' | 'idle' | 'busy' | 'ended' = 'starting';
  readonly #thread: WorkerThread;
  #reply: OpReply | undefined;
  #onChange = ignore;

  constructor(script: WorkerScript) {
    this.#thread = startWorker(script, undefined, { onError: (error) => this.#end(error) });
    this.#thread.onMessage((message: OpReply | typeof READY) => {
      if (this.state === 'ended') return;
      this.#reply = message === READY ? undefined : message;
      this.state = 'idle';
      this.#onChange();
    });
  }

  #end(error: unknown): void {
    if (this.state === 'ended') return;
    const message = `a worker thread stopped: ${messageOf(error)}`;
    debugLog(1, () => message);
    const isOutOfMemory = (error as { code?: string } | undefined)?.code === 'ERR_WORKER_OUT_OF_MEMORY';
    this.#reply = { code: isOutOfMemory ? 'RESOURCE_EXHAUSTED' : 'ABORTED', message };
    this.state = 'ended';
    this.#onChange();
  }

  *#whileIn(state: OpWorker['state']): Task<void> {
    this.#thread.keepAlive(true);
    try {
      while (this.state === state) yield new Promise<void>((resolve) => (this.#onChange = resolve));
    } finally {
      // A promise that is never resolved would keep its run, and so its whole model, alive.
      this.#onChange = ignore;
      this.#thread.keepAlive(false);
    }
  }

  /** Undefined if it never started. A task that is given up takes a busy worker with it. */
  *ask(request: OpRequest): Task<OpReply | undefined> {
    yield* this.#whileIn('starting');
    if (this.state === 'ended') return undefined;
    try {
      this.#thread.post(request, buffersOf(request.inputs));
      this.state = 'busy';
      yield* this.#whileIn('busy');
      return this.#reply;
    } finally {
      this.#reply = undefined;
      if (this.state === 'busy') {
        this.state = 'ended';
        this.#thread.terminate();
      }
    }
  }
}

export class OpPool {
  readonly #loadScript: () => Promise<WorkerScript>;
  #script: WorkerScript | undefined;
  #gate: Gate | undefined;
  #unused: OpWorker[] = [];

  constructor(loadScript: () => Promise<WorkerScript>) {
    this.#loadScript = loadScript;
  }

  /** Undefined where no worker starts. */
  compute(op: BoundOp, inputs: readonly Tensor[]): Task<Computed | undefined> {
    this.#gate ??= new Gate(Math.max(LEAST_WORKERS, Math.min(settings().threads, MOST_WORKERS)));
    return this.#gate.admit(this.#compute(op, inputs));
  }

  *#compute({ type, attrs }: BoundOp, tensors: readonly Tensor[]): Task<Computed | undefined> {
    if (!this.#script) yield this.#loadScript().then((script) => (this.#script = script));
    const inputs = yield* packAll(tensors);
    const { limits, inUse: usedBytes } = currentMeter();
    const worker = this.#take();
    let reply: OpReply | undefined;
    try {
      reply = worker && (yield* worker.ask({ type, attrs, inputs, limits, usedBytes }));
    } finally {
      if (worker) this.#unused.push(worker);
    }
    if (reply && 'code' in reply) throw new StatusError(reply.code, reply.message);
    return reply && { outputs: yield* unpackAll(reply.outputs), ms: reply.ms };
  }

  #take(): OpWorker | undefined {
    this.#unused = this.#unused.filter(({ state }) => state !== 'ended');
    try {
      return this.#unused.pop() ?? (this.#script ? new OpWorker(this.#script) : undefined);
    } catch (error) {
      debugLog(1, () => `a worker thread did not start: ${messageOf(error)}`);
      return undefined;
    }
  }
}

export const opPool = new OpPool(() => largeWorkerScript('op-worker.js', import.meta.url));
