// How the executor and the compiler meet.
import type { FastLoops } from '../core/fast-loops.js';
import type { Task } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode } from '../graph/body.js';
import type { Environment } from '../kernel/context.js';
import type { FunctionAttr } from '../proto/op-def.js';

/** Where the time of a run went. */
export interface StepRecord {
  readonly name: string;
  /** An op's type, or a description of a generated kernel. */
  readonly kind: string;
  readonly compiled: boolean;
  /** Where it ran, if not on the host. Its time is then what queueing it took. */
  readonly device?: string;
  /** As `performance.now()`. */
  readonly startMs: number;
  readonly durationMs: number;
  readonly flops?: number;
  /** Why it was not compiled. */
  readonly reason?: string;
}

export type StepObserver = (record: StepRecord) => void;

/** Work that only an asynchronous run can wait for, such as a download from a device. */
export type Wait = () => Promise<readonly Tensor[]>;

export type ClusterOutcome = readonly Tensor[] | Body;

/**
 * A node that stands for a stretch of others. It has tensors for inputs, and gives either its outputs or a body
 * that the executor is to run, as it is, on the same inputs; or a task that ends with either.
 * It reports its own steps and locates its own errors.
 */
export interface ClusterNode extends BodyNode {
  /** If it keeps no output that it gives at once: for each input, whether it then keeps nothing of that either. */
  readonly borrows?: readonly boolean[];
  run(
    inputs: readonly Tensor[],
    environment: Environment,
    observe?: StepObserver,
  ): ClusterOutcome | Task<ClusterOutcome> | Wait;
}

export const isClusterNode = (node: BodyNode): node is ClusterNode => 'run' in node;

/** Instantiates a function of the library, once for each set of attrs. */
export type FunctionResolver = (callee: FunctionAttr) => Body;

/** Makes clusters of the nodes that are for one device. The rest of the body sees only host tensors. */
export interface DeviceOptimizer {
  /** A synchronous run leaves the body's results on the device if `keepsResults`. */
  optimize(body: Body, keepsResults: boolean): Body;
  close(): void;
}

/** Rewrites each session graph and function once, before it first runs. */
export interface Optimizer {
  optimize(body: Body, isGraph: boolean): Body;
  /** For the kernels that it leaves on the plain path. */
  readonly loops?: FastLoops;
  close(): void;
}
