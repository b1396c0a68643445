import { invalidArgument } from '../core/status.js';
import type { FileSystem } from '../platform/file-system.js';
import type { Permissions } from '../platform/sandbox.js';
import type { StepObserver } from '../runtime/body-call.js';
import type { OptimizerFactory } from '../runtime/program.js';
import type { TargetOptions } from './target.js';

export interface SessionLimits {
  /** How deeply calls, branches and loop bodies may nest; more is `RESOURCE_EXHAUSTED`. The default is 10,000. */
  readonly callDepth?: number;
  /** The longest that any one run may take. */
  readonly timeoutMs?: number;
  /** For loaders: the most bytes in a graph's file, an archive, or all that it unpacks to. The default is 4 GiB. */
  readonly fileBytes?: number;
}

export interface SessionOptions extends TargetOptions {
  /** Where nodes run that ask for no device, if it has kernels for them. By default the CPU. */
  readonly device?: string;
  readonly limits?: SessionLimits;
  /** What the graph's ops may read and write; by default, nothing. */
  readonly allow?: Permissions;
  /**
   * Takes the place of `allow`.
   * @internal
   */
  readonly files?: FileSystem;
  /**
   * Takes the place of the compiler for the default back end.
   * @internal
   */
  readonly optimizer?: OptimizerFactory;
}

export interface RunOptions {
  /** A run that takes longer is `DEADLINE_EXCEEDED`. 0 means no limit. */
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
