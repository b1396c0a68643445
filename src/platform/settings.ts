// The choices that hold for the whole process. `configure` comes before the environment, and that before the defaults.
import { checkedLimits, describeMachine, setDefaultLimits, type LimitOptions } from '../core/limits.js';
import { failedPrecondition, invalidArgument } from '../core/status.js';
import { usableCores } from './cores.js';
import { environmentVariable, sharesMemory } from './host.js';
import { measureMachine } from './machine.js';

const BACKEND_NAMES: readonly BackendName[] = ['plain', 'wasm', 'avx2', 'avx512', 'neon'];
const MAX_THREADS = 256;
const MAX_CPU_DEVICES = 1024;
const MAX_DEBUG = 4;

export type BackendName = 'plain' | 'wasm' | 'avx2' | 'avx512' | 'neon';

export interface Configuration {
  /** By default the fastest that the machine has. */
  readonly backend?: BackendName;
  /** Counts the calling thread. By default one for each core that the process may use. A page that is not isolated has one. */
  readonly threads?: number;
  /** How many CPU devices there are. They share the threads and the memory. By default one. */
  readonly cpuDevices?: number;
  /** Whether an op runs on the CPU when its device is absent or lacks it, instead of failing. By default it does. */
  readonly softPlacement?: boolean;
  /** Makes random ops that have no seeds of their own repeat from one process to the next. */
  readonly seed?: number;
  /** The limits of eager ops, and the defaults of every session and load. */
  readonly limits?: LimitOptions;
}

export interface Settings extends Configuration {
  readonly threads: number;
  readonly debug: number;
}

function checkBackend(value: unknown, name: string): BackendName {
  const backend = BACKEND_NAMES.find((known) => known === value);
  if (!backend) throw invalidArgument(`${name} must be one of ${BACKEND_NAMES.join(', ')}, but is '${String(value)}'`);
  return backend;
}

function checkInteger(value: unknown, name: string, low: number, high: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= low && value <= high) return value;
  const shown = typeof value === 'string' ? `'${value}'` : String(value);
  throw invalidArgument(`${name} must be a whole number from ${low} to ${high}, but is ${shown}`);
}

function checkBoolean(value: unknown, name: string): boolean {
  if (typeof value !== 'boolean') throw invalidArgument(`${name} must be true or false, but is '${String(value)}'`);
  return value;
}

const CHECKS: { [K in keyof Configuration]-?: (value: unknown, name: string) => Configuration[K] } = {
  backend: checkBackend,
  threads: (value, name) => checkInteger(value, name, 1, MAX_THREADS),
  cpuDevices: (value, name) => checkInteger(value, name, 1, MAX_CPU_DEVICES),
  softPlacement: checkBoolean,
  seed: (value, name) => checkInteger(value, name, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER),
  limits: checkedLimits,
};

function fromEnvironment<T>(name: string, check: (value: unknown, name: string) => T): T | undefined {
  const text = environmentVariable(name)?.trim().toLowerCase();
  return text ? check(/^\d+$/.test(text) ? Number(text) : text, name) : undefined;
}

describeMachine(measureMachine);

let configured: Configuration = {};
let fixed: Settings | undefined;
let debug: number | undefined;

export function debugLevel(): number {
  return (debug ??= fromEnvironment('MILLRACE_DEBUG', (value, name) => checkInteger(value, name, 0, MAX_DEBUG)) ?? 0);
}

/** Changes settings for the whole process. Call it before the first op or model runs. */
export function configure(configuration: Configuration): void {
  if (typeof configuration !== 'object' || configuration === null)
    throw invalidArgument('configure takes an object of settings');
  const given = Object.entries(configuration).filter(([, value]) => value !== undefined);
  const checked = given.map(([key, value]) => {
    if (!Object.hasOwn(CHECKS, key))
      throw invalidArgument(`configure has no setting '${key}'; it has ${Object.keys(CHECKS).join(', ')}`);
    return [key, CHECKS[key as keyof Configuration](value, `configure: ${key}`)];
  });
  if (fixed) throw failedPrecondition('configure must be called before the first op or model runs');
  configured = { ...configured, ...Object.fromEntries(checked) };
  setDefaultLimits(configured.limits ?? {});
}

/** The first call fixes the settings for good. */
export function settings(): Settings {
  return (fixed ??= {
    ...configured,
    backend: configured.backend ?? fromEnvironment('MILLRACE_BACKEND', checkBackend),
    threads: sharesMemory
      ? (configured.threads ??
        fromEnvironment('MILLRACE_THREADS', CHECKS.threads) ??
        Math.min(usableCores(), MAX_THREADS))
      : 1,
    debug: debugLevel(),
  });
}
