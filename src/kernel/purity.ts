import type { BoundOp } from './bound-op.js';
import type { Port } from './signature.js';

const isPlain = (port: Port): boolean => !port.arg.isRef && port.dtype !== 'resource' && port.dtype !== 'variant';

/** Whether, by its signature, an op's outputs follow from its inputs and attrs alone. */
export function isPure({ def, implementation, inputs, outputs, type }: BoundOp): boolean {
  const hasSource = inputs.length > 0 || type === 'Const';
  return (
    !def.stateful &&
    !!implementation?.kernel &&
    hasSource &&
    outputs.length > 0 &&
    inputs.every(isPlain) &&
    outputs.every(isPlain)
  );
}

/** These read files or per-run state, although their signatures do not say so. */
const IMPURE = /^(ReadFile|MatchingFiles|TensorArray|Stack)/;

/** Whether a built-in kernel reaches nothing but its inputs, and keeps nothing. */
export const isSelfContained = (op: BoundOp): boolean =>
  isPure(op) && !op.implementation!.isUserDefined && !IMPURE.test(op.type);
