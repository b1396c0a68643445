// Buffers that are reused from run to run. The queue keeps its order, so a buffer can be given back as soon as the
// last work that reads it is queued.

/** The flags of `GPUBufferUsage`, which is no global in Node. */
const [MAP_READ, COPY_SOURCE, COPY_TARGET, UNIFORM, STORAGE] = [1, 4, 8, 64, 128];
export const Usage = {
  storage: STORAGE | COPY_SOURCE | COPY_TARGET,
  uniform: UNIFORM | COPY_TARGET,
  download: MAP_READ | COPY_TARGET,
} as const;

const LEAST_BYTES = 256;
/** An idle buffer is destroyed after this many submissions, or sooner where the idle ones hold too much. */
const MAX_IDLE_SUBMISSIONS = 64;
const MAX_IDLE_BYTES = 2 ** 30;

/** At most a quarter more, so that buffers of similar sizes stand in for each other. */
function roundedUp(bytes: number): number {
  const step = Math.max(LEAST_BYTES, 2 ** (Math.floor(Math.log2(bytes)) - 2));
  return Math.ceil(bytes / step) * step;
}

interface Entry {
  readonly buffer: GPUBuffer;
  readonly kind: string;
  readonly age: number;
  /** The submission that was being recorded when it was given back. */
  idleSince: number;
}

export class BufferPool {
  /** By usage and size, with the oldest first: a program then gets the same buffers on each run. */
  readonly #idle = new Map<string, Entry[]>();
  #entries = new WeakMap<GPUBuffer, Entry>();
  #doomed: GPUBuffer[] = [];
  #created = 0;
  #submission = 0;

  constructor(
    private readonly device: GPUDevice,
    private readonly maxBytes: number,
  ) {}

  /** The host's writes overtake the work that is not yet submitted, so they need a buffer that none of it uses. */
  take(bytes: number, usage: number, { isForHostWrite = false } = {}): GPUBuffer {
    const size = Math.min(roundedUp(bytes), this.maxBytes);
    const kind = `${usage} ${size}`;
    const idle = this.#idle.get(kind) ?? [];
    const at = idle.findIndex(({ idleSince }) => !isForHostWrite || idleSince < this.#submission);
    if (at >= 0) return idle.splice(at, 1)[0].buffer;
    const buffer = this.device.createBuffer({ size, usage });
    this.#entries.set(buffer, { buffer, kind, age: this.#created++, idleSince: 0 });
    return buffer;
  }

  /** A buffer that is not the pool's is destroyed, once the work that may use it is submitted. */
  give(buffer: GPUBuffer): void {
    const entry = this.#entries.get(buffer);
    if (!entry) return void this.#doomed.push(buffer);
    entry.idleSince = this.#submission;
    const idle = this.#idle.get(entry.kind) ?? [];
    idle.splice(idle.findLastIndex(({ age }) => age < entry.age) + 1, 0, entry);
    this.#idle.set(entry.kind, idle);
  }

  /** To be called when nothing is recorded that is not submitted. */
  onSubmitted(): void {
    this.#submission++;
    let bytes = 0;
    const latestFirst = [...this.#idle.values()].flat().sort((a, b) => b.idleSince - a.idleSince);
    for (const entry of latestFirst) {
      bytes += entry.buffer.size;
      if (bytes > MAX_IDLE_BYTES || entry.idleSince < this.#submission - MAX_IDLE_SUBMISSIONS) this.#drop(entry);
    }
    for (const buffer of this.#doomed.splice(0)) buffer.destroy();
  }

  #drop(entry: Entry): void {
    const idle = this.#idle.get(entry.kind)!;
    idle.splice(idle.indexOf(entry), 1);
    if (!idle.length) this.#idle.delete(entry.kind);
    this.#doomed.push(entry.buffer);
  }

  dropIdle(): void {
    for (const entry of [...this.#idle.values()].flat()) this.#drop(entry);
  }

  /** Reuses none of the buffers that exist: after an error, any may be one that was never allocated. */
  disown(): void {
    this.dropIdle();
    this.#entries = new WeakMap();
  }
}
