// What the executor's stack is made of.
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode } from '../graph/body.js';
import { missingOpsError } from '../graph/missing-ops.js';
import type { StatusError } from '../core/status.js';
import type { FunctionAttr } from '../proto/op-def.js';
import { isClusterNode } from './body-call.js';
import type { Execution } from './execution.js';

/** Why a frame stopped short: its time is up, or it needs a feed or a device's answer. */
export type Pause = 'yielded' | 'waiting';

/** A body or a routine that has started and not finished. */
export abstract class Frame {
  /** The frame that waits for this one. */
  parent: Frame | undefined = undefined;
  /** The function that this frame runs. Undefined for a graph, a routine and a cluster's body. */
  callee: FunctionAttr | undefined = undefined;
  /** Tells this call from every other of its run; given on first need. */
  callId = 0;
  /** What it waits for, until that has settled. It never rejects. */
  awaited: Promise<void> | undefined = undefined;

  /** Goes on until it has its results, a frame to wait for, or a reason to pause. */
  abstract resume(execution: Execution, returned: readonly Tensor[] | undefined): readonly Tensor[] | Frame | Pause;

  protected waitFor(promise: Promise<unknown>): Pause {
    const end = (): void => (this.awaited = undefined);
    this.awaited = promise.then(end, end);
    return 'waiting';
  }

  /** Lets go of what it holds, when its run has failed. */
  abandon(): void {}

  /** The values that it keeps, for a census of memory. */
  held(): unknown {
    return undefined;
  }

  /** Names the loop and iteration that it is in. */
  get loopKey(): string {
    return '';
  }
}

/** A body, prepared once for any number of runs. */
export interface Plan {
  readonly body: Body;
  start(args: readonly Tensor[]): Frame;
}

export type StepKind = 'kernel' | 'routine' | 'cluster' | 'missing';

export interface Step {
  readonly node: BodyNode;
  readonly kind: StepKind;
  readonly body: Body;
}

export function stepKindOf(node: BodyNode): StepKind {
  if (isClusterNode(node)) return 'cluster';
  const { implementation } = node.op;
  if (!implementation) return 'missing';
  return implementation.routine ? 'routine' : 'kernel';
}

/** For an op that Millrace lacks and that was planned because it might have been dead. */
export function missingStepError({ node, body }: Step): StatusError {
  const types = new Set(body.nodes.filter((other) => stepKindOf(other) === 'missing').map(({ op }) => op.type));
  types.delete(node.op.type);
  return missingOpsError({ required: [node.op.type], conditional: [...types].sort() });
}
