import type { LimitOptions } from '../core/limits.js';
import type { Meter } from '../core/meter.js';
import { checkOptions } from '../core/options.js';
import { invalidArgument } from '../core/status.js';
import type { FileSystem } from '../platform/file-system.js';
import type { Permissions } from '../platform/sandbox.js';
import { checkSignal } from '../platform/signals.js';
import type { StepObserver } from '../runtime/body-call.js';
import type { OptimizerFactory } from '../runtime/program.js';
import type { TargetOptions } from './target.js';

export interface SessionOptions extends TargetOptions {
  /** Where nodes run that ask for no device, if it has kernels for them. By default the CPU. */
  readonly device?: string;
  readonly limits?: LimitOptions;
  /** What the graph's ops may read and write; by default, nothing. */
  readonly allow?: Permissions;
  /**
   * Takes the place of `allow`.
   * @internal
   */
  readonly files?: FileSystem;
  /**
   * The meter of the load that made the graph.
   * @internal
   */
  readonly meter?: Meter;
  /**
   * Takes the place of the compiler for the default back end.
   * @internal
   */
  readonly optimizer?: OptimizerFactory;
}

/** A misspelt limit must not pass for none. */
export function checkLocalOptions({ files: _, meter: __, optimizer: ___, ...given }: SessionOptions): void {
  checkOptions('a Session', given, { target: 'string', device: 'string', limits: 'object', allow: 'object' });
}

export interface RunOptions {
  /** A run that takes longer is `DEADLINE_EXCEEDED`. 0 leaves it to the session's limit. */
  readonly timeoutMs?: number;
  /** After a successful run, receives a binary `RunMetadata` with the time of each step. */
  readonly onMetadata?: (runMetadata: Uint8Array) => void;
  /** @internal */
  readonly observe?: StepObserver;
}

export interface AsyncRunOptions extends RunOptions {
  /** Aborting it ends the run with `CANCELLED`. */
  readonly signal?: AbortSignal;
}

/** Undefined for no limit. */
export function checkedTimeout(timeoutMs: number | undefined): number | undefined {
  if (timeoutMs === undefined) return undefined;
  if (typeof timeoutMs === 'number' && timeoutMs >= 0) return timeoutMs || undefined;
  throw invalidArgument(`timeoutMs must be a number of milliseconds, but is ${String(timeoutMs)}`);
}

export function checkRunOptions({ timeoutMs, onMetadata, signal }: AsyncRunOptions): void {
  checkedTimeout(timeoutMs);
  checkSignal(signal);
  if (onMetadata !== undefined && typeof onMetadata !== 'function')
    throw invalidArgument('onMetadata must be a function');
}
