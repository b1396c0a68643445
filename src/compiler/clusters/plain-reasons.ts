// Why a node is left to the plain path, for profiles and the debug log.
import { messageOf, StatusError } from '../../core/status.js';
import type { BodyNode } from '../../graph/body.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { debugLog } from '../../platform/debug.js';
import { hasLowering } from '../lowering/lowering.js';
import { Refusal } from '../primitives/primitive.js';
import { fitsInLanes } from '../program/lanes.js';

export const PlainReason = {
  controlFlow: 'the executor runs control flow',
  tooLittleWork: 'too little work to be worth compiling',
  likeRefused: 'too many other nodes of its type could not be compiled',
  splitTooOften: 'its cluster has been split in too many ways',
  changesTooOften: 'values that were folded in keep changing',
  shapesNeverRepeat: 'its shapes seldom come twice',
  sizeFromData: 'the size of its result depends on the data',
  uninitialized: 'a variable was not yet initialized',
  failedCheck: 'an index was out of range, or an assertion failed',
  tooWide: 'an int64 or a parameter is out of range',
  list: 'another op on its list could not be compiled',
  pair: 'another op on its 64-bit dtype could not be compiled',
  errand: 'it moves items between lists and a long loop',
  fault: 'a fault in the compiler',
} as const;

/** Tells the compiler's own faults from what it declines to compile, and from what is wrong with the model. */
export function whyRefused(error: unknown, preface = ''): string {
  const isExpected = error instanceof Refusal || (error instanceof StatusError && error.code !== 'INTERNAL');
  return `${isExpected ? preface : `${PlainReason.fault}: `}${messageOf(error)}`;
}

/** For an op that has no lowering, or none that accepts it. */
export function whyNotLowered(op: BoundOp): string {
  if (!hasLowering(op.type)) return 'no generated kernel';
  const dtypes = [...op.inputs, ...op.outputs].map((port) => port.dtype);
  const unfit = dtypes.find((dtype) => !fitsInLanes(dtype));
  return `no generated kernel for ${unfit ?? `${dtypes[0]} with these attrs`}`;
}

/** The log hears of a node only when its reason changes. */
export function leavePlain(nodes: readonly BodyNode[], reasonOf: (node: BodyNode) => string): void {
  const counts = new Map<string, number>();
  for (const node of nodes) {
    const reason = reasonOf(node);
    if (reason === node.whyPlain) continue;
    node.whyPlain = reason;
    debugLog(2, () => `${node.name} (${node.op.type}) takes the plain path: ${reason}`);
    const line = `${node.op.type} takes the plain path: ${reason}`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  for (const [line, count] of counts) debugLog(1, () => `${count} × ${line}`);
}
