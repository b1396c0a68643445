// Open MPI's C library, through koffi.
import type { FloatArray } from '../core/dtype.js';
import { failedPrecondition, locate, resourceExhausted, StatusError } from '../core/status.js';
import { decodeText } from '../core/text.js';
import { watchingRanks } from './join-watch.js';
import { loadKoffi, loadLibrary, type Koffi } from './koffi.js';
import { mpiLibraries } from './launcher.js';

/** RTLD_NOW, RTLD_GLOBAL for the sake of its plug-ins, and RTLD_NODELETE because its threads outlive koffi. */
const OPEN_FLAGS = 0x2 | 0x100 | 0x1000;
const THREAD_SERIALIZED = 2;
/** MPI_IN_PLACE. */
const IN_PLACE = 1n;
const MAX_ERROR_BYTES = 256;
/** MPI counts in 32 bits, so longer arrays go in parts. */
const MAX_COUNT = 2 ** 27;
/** A wait that lasts longer than this is for a rank that is busy with something else, and leaves the core to others. */
const SPIN_MS = 25;

/** In Open MPI a handle is the address of one of these symbols. */
const HANDLES = {
  world: 'ompi_mpi_comm_world',
  byte: 'ompi_mpi_byte',
  float: 'ompi_mpi_float',
  double: 'ompi_mpi_double',
  sum: 'ompi_mpi_op_sum',
  returnErrors: 'ompi_mpi_errors_return',
};

const GATHER = 'void*, int, void*, void*, int, void*, void*';
const PARAMETERS = {
  Init_thread: 'void*, void*, int, void*',
  Comm_set_errhandler: 'void*, void*',
  Comm_rank: 'void*, void*',
  Comm_size: 'void*, void*',
  Allgather: GATHER,
  Iallgather: `${GATHER}, void*`,
  Test: 'void*, void*, void*',
  Allreduce: 'void*, void*, int, void*, void*, void*',
  Bcast: 'void*, int, void*, int, void*',
  Error_string: 'int, void*, void*',
  Finalize: '',
};

type Name = keyof typeof PARAMETERS;
type Argument = ArrayBufferView | bigint | number | null;
type Handles = Record<keyof typeof HANDLES, bigint>;

const mapValues = <K extends string, V>(
  record: Record<K, string>,
  map: (value: string, key: string) => V,
): Record<K, V> =>
  Object.fromEntries(Object.entries<string>(record).map(([key, value]) => [key, map(value, key)])) as Record<K, V>;

/** These turn off two sets of hooks on memory, each of which crashes Node now and then as it is installed. */
const WITHOUT_HOOKS = {
  // UCX grows the C heap by a page, and shrinks it again even if that failed because V8's code lies right after it.
  UCX_MEM_MMAP_HOOK_MODE: 'none',
  // Open MPI overwrites the code of munmap and its kin, while V8's threads may be in them.
  OMPI_MCA_memory: '^patcher',
};

/** What the user has set stays. */
function disableMemoryHooks(): void {
  const setEnv = loadLibrary(null).func<(name: string, value: string, overwrite: 0) => number>(
    'int setenv(const char*, const char*, int)',
  );
  for (const [name, value] of Object.entries(WITHOUT_HOOKS)) setEnv(name, value, 0);
}

function openLibrary(): { path: string; handles: Handles } {
  const libc = loadLibrary(null);
  const open = libc.func<(path: string, flags: number) => number>('intptr_t dlopen(const char*, int)');
  const find = libc.func<(library: number, name: string) => number>('intptr_t dlsym(intptr_t, const char*)');
  const lastError = libc.func<() => string | null>('const char* dlerror()');
  const failures: string[] = [];
  for (const path of mpiLibraries()) {
    const library = open(path, OPEN_FLAGS);
    if (library && find(library, HANDLES.world))
      return { path, handles: mapValues(HANDLES, (symbol) => BigInt(find(library, symbol))) };
    failures.push(library ? `${path} is not Open MPI's` : (lastError() ?? path));
  }
  const advice = 'Set MILLRACE_MPI_LIBRARY to the path of the libmpi that belongs to your mpirun';
  throw new StatusError('UNAVAILABLE', `${failures.join('; ')}. ${advice}`);
}

function inParts<T extends Uint8Array | FloatArray>(array: T, action: (part: T) => void): void {
  for (let start = 0; start < array.length; start += MAX_COUNT) action(array.subarray(start, start + MAX_COUNT) as T);
}

/** All the ranks of a job. Every rank must make the same calls with the same lengths, or MPI hangs or aborts. */
export class OpenMpi {
  readonly rank: number;
  readonly size: number;
  readonly #koffi: Koffi;
  readonly #handles: Handles;
  readonly #functions: Record<Name, (...args: Argument[]) => number>;
  readonly #request = new BigUint64Array(1);
  readonly #flag = new Int32Array(1);
  readonly #neverSet = new Int32Array(new SharedArrayBuffer(4));

  /** A process can do this once. `launched` is the number of ranks that it must find, where that is known. */
  constructor(launched: number | undefined) {
    try {
      this.#koffi = loadKoffi();
      disableMemoryHooks();
      const { path, handles } = openLibrary();
      const library = loadLibrary(path);
      this.#handles = handles;
      this.#functions = mapValues(PARAMETERS, (parameters, name) => library.func(`int MPI_${name}(${parameters})`));
    } catch (error) {
      throw locate(
        error,
        "this process is a rank of a parallel job, but cannot load Open MPI's library",
        'UNAVAILABLE',
      );
    }
    const { world, returnErrors } = this.#handles;
    watchingRanks(() => this.#call('Init_thread', null, null, THREAD_SERIALIZED, this.#flag));
    this.#call('Comm_set_errhandler', world, returnErrors);
    [this.rank, this.size] = (['Comm_rank', 'Comm_size'] as const).map((name) => {
      this.#call(name, world, this.#flag);
      return this.#flag[0];
    });
    if (this.size !== (launched ?? this.size)) {
      const advice = 'start the job with the mpirun that belongs to the library';
      throw failedPrecondition(`${launched} ranks were started, but Open MPI finds ${this.size}: ${advice}`);
    }
  }

  /** Starts to fill the other ranks' equal parts of `all`, which the caller must hold until `finishGather` returns. */
  startGather(all: Float64Array): void {
    const { byte, world } = this.#handles;
    const address = this.#koffi.address(all);
    this.#call('Iallgather', IN_PLACE, 0, byte, address, all.byteLength / this.size, byte, world, this.#request);
  }

  finishGather(): void {
    const started = performance.now();
    for (;;) {
      this.#call('Test', this.#request, this.#flag, null);
      if (this.#flag[0]) return;
      const waited = performance.now() - started;
      if (waited > SPIN_MS) Atomics.wait(this.#neverSet, 0, 0, Math.min(1, waited / 64));
    }
  }

  /** Fills `all` with the bytes of each rank in turn. */
  gather(own: Uint8Array, all: Uint8Array): void {
    const { byte, world } = this.#handles;
    if (own.length >= 2 ** 31) throw resourceExhausted(`MPI cannot gather ${own.length} bytes at once`);
    if (own.length) this.#call('Allgather', own, own.length, byte, all, own.length, byte, world);
  }

  /** Replaces `values` with their sums over the ranks. */
  sum(values: FloatArray): void {
    const { float, double, sum, world } = this.#handles;
    const type = values instanceof Float32Array ? float : double;
    inParts(values, (part) => this.#call('Allreduce', IN_PLACE, part, part.length, type, sum, world));
  }

  /** Replaces `bytes` with those of `root`. */
  broadcast(bytes: Uint8Array, root: number): void {
    const { byte, world } = this.#handles;
    inParts(bytes, (part) => this.#call('Bcast', part, part.length, byte, root, world));
  }

  /**
   * Ends MPI when the process ends well, after `leave`. A process that fails must not wait for the others: it just goes,
   * and mpirun then stops them.
   */
  finalizeAtExit(leave: () => void): void {
    process.once('exit', (code) => {
      if (code) return;
      leave();
      this.#call('Finalize');
    });
  }

  #call(name: Name, ...args: Argument[]): void {
    const code = this.#functions[name](...args);
    if (!code) return;
    const text = new Uint8Array(MAX_ERROR_BYTES);
    this.#functions.Error_string(code, text, this.#flag);
    throw new StatusError('UNAVAILABLE', `MPI_${name} failed: ${decodeText(text.subarray(0, this.#flag[0]))}`);
  }
}
