// Holds a session to its limits. Tensors are never freed by hand, so a meter adds up what is allocated, and only when
// that sum would pass the limit does it count what can still be reached.
import { Census, HEAP_COST, type Holder } from './census.js';
import type { FastLoops } from './fast-loops.js';
import { defaultLimits, heapShare, overLimit, type Limits } from './limits.js';
import { resourceExhausted, StatusError } from './status.js';

/** A run, as its meter sees it. */
export interface MeteredRun extends Holder {
  checkDeadline(): void;
  readonly loops?: FastLoops;
  /** What its present step has taken from those. */
  readonly fresh?: object[];
}

/** A step may make a few small objects without saying so. */
const STEP_HEAP_BYTES = 1024;
/** Close to a limit, a census is put off by this much for each value that the last one met, so time stays linear. */
const SLACK_PER_VISIT = 32;
const MAX_SLACK_SHARE = 1 / 16;
const MAX_QUICK_VISITS = 10_000;

let current: Meter | undefined;

export class Meter {
  /** What outlives the runs. */
  state: Holder | undefined = undefined;
  run: MeteredRun | undefined = undefined;
  // Each count comes twice: for all memory, and for the part of it that is in the engine's heap.
  /** All that has ever been charged. */
  #total = 0;
  #heap = 0;
  /** Those counts when the present step began. What it has charged since may be in use, though out of reach. */
  #totalAtStep = 0;
  #heapAtStep = 0;
  /** What no census finds. */
  #totalKept = 0;
  #heapKept = 0;
  /** Up to these counts, no limit can have been passed. */
  #totalMark: number;
  #heapMark = heapShare();
  #lastCensus = { total: 0, visits: 0 };
  #operands: unknown = undefined;
  /** The large buffers that the present step has made. */
  #fresh: WeakSet<object> | undefined = undefined;
  /** A run that is dropped halfway is not kept alive for this. */
  #paused: Set<WeakRef<MeteredRun>> | undefined = undefined;
  #task: { readonly name: string; readonly deadline: number } | undefined = undefined;

  constructor(readonly limits: Limits = defaultLimits()) {
    this.#totalMark = limits.memoryBytes;
  }

  /** Has all charges go to this meter. Gives what to pass to `leave`. */
  enter(): Meter | undefined {
    const outer = current;
    if (outer !== this) this.forgetStep();
    // eslint-disable-next-line @typescript-eslint/no-this-alias
    current = this;
    return outer;
  }

  leave(outer: Meter | undefined): void {
    current = outer;
    this.#operands = undefined;
  }

  during<T>(work: () => T): T {
    const outer = this.enter();
    try {
      return work();
    } finally {
      this.leave(outer);
    }
  }

  /** As `during`, unless another meter is at work. */
  unlessMetered<T>(work: () => T): T {
    return current ? work() : this.during(work);
  }

  /** From here on, whatever earlier steps made is garbage unless a census finds it. */
  beginStep(operands: unknown): void {
    this.#operands = operands;
    this.forgetStep();
    this.charge(0, STEP_HEAP_BYTES);
  }

  /** Takes all that the present step has charged for garbage, as when its work is given up. */
  forgetStep(): void {
    this.#fresh = undefined;
    this.#totalAtStep = this.#total;
    this.#heapAtStep = this.#heap;
  }

  /** To be called before allocating `bytes` of buffers and `heapBytes` of objects. */
  charge(bytes: number, heapBytes: number): void {
    const total = bytes + heapBytes;
    if (this.#total + total > this.#totalMark || this.#heap + heapBytes > this.#heapMark)
      this.#recount(total, heapBytes);
    this.#total += total;
    this.#heap += heapBytes;
  }

  /** Keeps a census from counting again a buffer that has just been charged. */
  noteFresh(buffer: object): void {
    (this.#fresh ??= new WeakSet()).add(buffer);
  }

  /** All that `make` charges counts as in use until `release` is called. */
  keep<T>(make: () => T): { readonly value: T; readonly bytes: number; readonly heapBytes: number; release(): void } {
    const [totalBefore, heapBefore] = [this.#total - this.#totalAtStep, this.#heap - this.#heapAtStep];
    const value = make();
    const total = Math.max(0, this.#total - this.#totalAtStep - totalBefore);
    const heap = Math.max(0, this.#heap - this.#heapAtStep - heapBefore);
    this.#totalAtStep += total;
    this.#heapAtStep += heap;
    return { value, bytes: total, heapBytes: heap, release: this.#hold(total, heap) };
  }

  /** As `during`, for what is never let go of, such as a model's graph. */
  retaining<T>(make: () => T): T {
    return this.during(() => this.keep(make).value);
  }

  /** Leaves room in the heap for what is there already, and is no part of `limits.memoryBytes`. */
  spareHeap(bytes: number): void {
    this.#heapKept += bytes;
    this.#heapMark -= bytes;
  }

  // Apart from `keep`, so that the function that it gives does not keep the value alive.
  #hold(total: number, heap: number): () => void {
    this.#totalKept += total;
    this.#heapKept += heap;
    return () => {
      this.#totalKept -= total;
      this.#heapKept -= heap;
      total = heap = 0;
    };
  }

  /** The bytes in use. Where counting them takes long, as of the last count. */
  get inUse(): number {
    if (this.#lastCensus.visits < MAX_QUICK_VISITS) this.#recount(0, 0);
    return this.#lastCensus.total;
  }

  /** Counts a run in while others go on. Gives the function that counts it out. */
  follow(run: MeteredRun): () => void {
    const reference = new WeakRef(run);
    const paused = (this.#paused ??= new Set()).add(reference);
    return () => void paused.delete(reference);
  }

  /** Gives work other than a run, such as a load, `limits.timeoutMs` from now. Without a name, ends that. */
  timeTask(name: string | undefined): void {
    this.#task = name === undefined ? undefined : { name, deadline: performance.now() + this.limits.timeoutMs };
  }

  checkTaskDeadline(): void {
    if (this.#task && performance.now() > this.#task.deadline) throw tooSlow(this.#task.name, this.limits.timeoutMs);
  }

  #recount(moreTotal: number, moreHeap: number): void {
    const runs = [this.run];
    for (const reference of this.#paused ?? []) {
      if (reference.deref()) runs.push(reference.deref());
      else this.#paused!.delete(reference);
    }
    const census = new Census([this.state, runs, this.#operands], (buffer) => this.#fresh?.has(buffer) === true);
    const total = census.bytes + census.heapBytes + this.#totalKept + this.#total - this.#totalAtStep;
    const heap = census.heapBytes + this.#heapKept + this.#heap - this.#heapAtStep;
    checkRoom(total, moreTotal, heap + moreHeap, this.limits);
    this.#lastCensus = { total, visits: census.visits };
    const roomUnder = (limit: number, used: number): number =>
      Math.max(limit - used, Math.min(SLACK_PER_VISIT * census.visits, MAX_SLACK_SHARE * limit));
    this.#totalMark = this.#total + roomUnder(this.limits.memoryBytes, total);
    this.#heapMark = this.#heap + roomUnder(heapShare(), heap);
  }
}

function checkRoom(used: number, more: number, heap: number, limits: Limits): void {
  if (!(used + more <= limits.memoryBytes))
    throw overLimit(`${more} more bytes would make ${used + more} in use`, 'memoryBytes', limits);
  if (heap <= heapShare()) return;
  throw resourceExhausted(
    `strings, lists and other objects would take ${heap} bytes of the JavaScript heap, more than the ${heapShare()} ` +
      "that limits.memoryBytes can grant there; Node's --max-old-space-size raises that",
  );
}

export const tooSlow = (what: string, ms: number, option = 'limits.timeoutMs'): StatusError =>
  new StatusError('DEADLINE_EXCEEDED', `${what} took longer than its limit of ${ms} ms (${option})`);

export const currentLimits = (): Limits => current?.limits ?? defaultLimits();

export const currentRun = (): MeteredRun | undefined => current?.run;

/** The meter that is at work, or else a new one with the default limits. */
export const currentMeter = (): Meter => current ?? new Meter();

/** Refuses, before it is made, an allocation that the limits leave no room for. */
export function charge(bytes: number, heapBytes: number = HEAP_COST.view): void {
  if (current) current.charge(bytes, heapBytes);
  else checkRoom(0, bytes + heapBytes, heapBytes, defaultLimits());
}

/** As `charge`, for `count` things in the engine's heap. */
export const chargeHeap = (count: number, kind: keyof typeof HEAP_COST): void => charge(0, count * HEAP_COST[kind]);

/** Throws once the run or the load that is going on is late. */
export function checkDeadline(): void {
  if (current?.run) current.run.checkDeadline();
  else current?.checkTaskDeadline();
}

/** Does `work` within the limits that hold now. Where none do, it is a task of its own, within the default ones. */
export function metered<T>(name: string, work: () => T): T {
  if (current) return work();
  const meter = new Meter();
  meter.timeTask(name);
  return meter.during(work);
}

/** For a large array that has just been charged for. */
export const noteFresh = ({ buffer }: ArrayBufferView): void => current?.noteFresh(buffer);

const MIN_FRESH_BYTES = 2 ** 16;
/** The longest typed array in Node 20. */
const MAX_TYPED_LENGTH = 2 ** 32;

/** A typed array of zeros, for a length that a model or its input chooses. */
export function allocateArray<A extends ArrayBufferView>(
  ArrayClass: { new (length: number): A; readonly BYTES_PER_ELEMENT: number },
  length: number,
  heapBytes?: number,
): A {
  const bytes = length * ArrayClass.BYTES_PER_ELEMENT;
  charge(bytes, heapBytes);
  if (length > MAX_TYPED_LENGTH) throw resourceExhausted(`an array of ${length} elements is too large`);
  try {
    const array = new ArrayClass(length);
    if (bytes >= MIN_FRESH_BYTES) noteFresh(array);
    return array;
  } catch {
    throw resourceExhausted(`out of memory for ${bytes} bytes`);
  }
}
