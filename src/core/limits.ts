// What a model may use, and the refusals that name each limit.
import { invalidArgument, resourceExhausted, type StatusError } from './status.js';

/** Past a limit, the load or the run fails. `Infinity` lifts one. */
export interface LimitOptions {
  /** For all that a session holds at once. By default 16 GiB, or three quarters of the machine's memory if less. */
  readonly memoryBytes?: number;
  /** For the load, and for each run. By default ten minutes; 0 means no limit. */
  readonly timeoutMs?: number;
  /** For each file that is read or written. By default 16 GiB. */
  readonly fileBytes?: number;
  /** For what an archive, or the input of one op, unpacks to. By default 4 GiB, or `fileBytes` if that is less. */
  readonly decompressedBytes?: number;
  /** For one decoded image, with all its frames. By default 2^28. */
  readonly imagePixels?: number;
  /** How deeply calls, branches and loop bodies may nest. By default 10,000. */
  readonly callDepth?: number;
  /** How deeply the messages in a file, and lists within lists, may nest. By default 100, and at most 500. */
  readonly nestingDepth?: number;
}

export type LimitName = keyof LimitOptions;
export type Limits = Required<LimitOptions>;

export interface Machine {
  readonly memoryBytes: number;
  /** The most that the engine's own heap can hold. Past that, it ends the process. */
  readonly heapBytes: number;
}

const GIB = 2 ** 30;
const STANDARD: Limits = {
  memoryBytes: 16 * GIB,
  timeoutMs: 600_000,
  fileBytes: 16 * GIB,
  decompressedBytes: 4 * GIB,
  imagePixels: 2 ** 28,
  callDepth: 10_000,
  nestingDepth: 100,
};
/** Nested values are walked by recursion, so the stack bounds this one. */
const MAX_NESTING_DEPTH = 500;

export const LIMIT_NAMES = Object.keys(STANDARD) as LimitName[];

let measure = (): Partial<Machine> => ({});
let measured: Machine | undefined;
let configured: LimitOptions = {};
let defaults: Limits | undefined;

const machine = (): Machine => (measured ??= { memoryBytes: Infinity, heapBytes: 2 * GIB, ...measure() });

/** Leaves out what is undefined. */
export function checkedLimits(given: unknown = {}): LimitOptions {
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw invalidArgument('limits must be an object, as in { memoryBytes: 1e9 }');
  const entries = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [name, value] of entries) {
    if (!Object.hasOwn(STANDARD, name))
      throw invalidArgument(`there is no limits.${name}; the limits are ${LIMIT_NAMES.join(', ')}`);
    const isWhole = name.endsWith('Depth');
    if (typeof value !== 'number' || !(value >= 0) || (isWhole && Math.floor(value) !== value))
      throw invalidArgument(`limits.${name} must be a ${isWhole ? 'whole ' : ''}number, 0 or more, but is ${value}`);
    if (name === 'nestingDepth' && value > MAX_NESTING_DEPTH)
      throw invalidArgument(`limits.nestingDepth can be at most ${MAX_NESTING_DEPTH}, but is ${value}`);
  }
  return Object.fromEntries(entries);
}

/** Those that the caller or `configure` has set. */
export const chosenLimits = (given?: LimitOptions): LimitOptions => ({ ...configured, ...checkedLimits(given) });

/** Fills in the defaults. */
export function completeLimits(given?: LimitOptions): Limits {
  const chosen = chosenLimits(given);
  const limits = {
    ...STANDARD,
    memoryBytes: Math.min(STANDARD.memoryBytes, Math.floor(0.75 * machine().memoryBytes)),
    decompressedBytes: Math.min(STANDARD.decompressedBytes, chosen.fileBytes ?? Infinity),
    ...chosen,
  };
  return { ...limits, timeoutMs: limits.timeoutMs || Infinity };
}

/** The limits of eager ops, and of sessions that set none. */
export const defaultLimits = (): Limits => (defaults ??= completeLimits());

export function setDefaultLimits(limits: LimitOptions): void {
  configured = limits;
  defaults = undefined;
}

/** `describe` is called on first need. */
export function describeMachine(describe: () => Partial<Machine>): void {
  measure = describe;
  measured = defaults = undefined;
}

/** How much of the engine's heap one session may fill. The rest is for garbage, and for the program around it. */
export const heapShare = (): number => Math.floor(0.6 * machine().heapBytes);

export const overLimit = (what: string, name: LimitName, limits: Limits): StatusError =>
  resourceExhausted(`${what}, more than limits.${name}, which is ${limits[name]}`);

export function checkFileBytes(path: string, size: number, limits: Limits): void {
  if (size > limits.fileBytes) throw overLimit(`${path} has ${size} bytes`, 'fileBytes', limits);
}

export function checkDecompressedBytes(size: number, limits: Limits): void {
  if (size <= limits.decompressedBytes) return;
  const error = overLimit(`it unpacks to at least ${size} bytes`, 'decompressedBytes', limits);
  throw limits.decompressedBytes === limits.fileBytes
    ? resourceExhausted(`${error.message} (by default, it is no more than limits.fileBytes)`)
    : error;
}
