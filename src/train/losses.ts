// Each loss takes the targets and then the predictions, and gives the mean over the batch.
import { isFloat } from '../core/dtype.js';
import { formatShape, isCompatible, isFullyDefined, range } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { Input } from '../eager/execute.js';
import { ops } from '../eager/ops.js';
import { checkOptions } from '../core/options.js';
import { isUntyped, tensorOf } from '../eager/variable.js';
import { staticShape } from '../kernel/builder.js';
import { currentReplica } from './replicas.js';

export interface CrossEntropyOptions {
  /** Whether the predictions are logits, which is more exact. By default they are probabilities. */
  readonly fromLogits?: boolean;
}

/** How near to 0 and 1 a probability may come, as in Keras. */
const EPSILON = 1e-7;

const clipped = (probabilities: Tensor): Tensor => ops.maximum(ops.minimum(probabilities, 1 - EPSILON), EPSILON);

function meanOf(values: Tensor): Tensor {
  currentReplica()?.terms.push(values);
  const rank = staticShape(values)?.length;
  return rank === undefined ? ops.mean(ops.reshape(values, [-1]), 0) : ops.mean(values, range(rank));
}

/**
 * The targets in the shape of `like`, from which they may differ by a last axis of 1. Nothing is broadcast: [n] against
 * [n, 1] would compare every target with every prediction.
 */
function aligned(targets: Tensor, like: readonly number[] | null, predictions: Tensor): Tensor {
  const shape = staticShape(targets);
  if (isCompatible(shape, like)) return targets;
  if (isCompatible([...shape!, 1], like)) return ops.expandDims(targets, -1);
  if (isCompatible(shape, [...like!, 1])) return ops.squeeze(targets, { squeezeDims: [-1] });
  const shapes = `${formatShape(shape)} do not fit predictions of shape ${formatShape(staticShape(predictions))}`;
  throw invalidArgument(`targets of shape ${shapes}`);
}

function loss(name: string, given: Input, perExample: (predictions: Tensor) => Tensor): Tensor {
  try {
    const predictions = tensorOf(given);
    if (!isFloat(predictions.dtype)) throw invalidArgument(`the predictions must be floats, not ${predictions.dtype}`);
    return meanOf(perExample(predictions));
  } catch (error) {
    throw locate(error, name);
  }
}

/** `targets`, after ops that fail unless the sizes that a trace leaves open are those of the predictions. */
function checkedWhenRun(targets: Tensor, predictions: Tensor): Tensor {
  const [shape, like] = [staticShape(targets), staticShape(predictions)];
  if (isFullyDefined(shape) && isFullyDefined(like)) return targets;
  const open = shape && like ? shape.filter((size, axis) => size < 0 || like[axis] < 0).length : 0;
  if (open < 2) return ops.reshape(targets, ops.shape(predictions));
  // A reshape alone would take [3, 2] for [2, 3]. What broadcasts to a shape and keeps its size has that shape.
  return ops.reshape(ops.broadcastTo(targets, ops.shape(predictions)), ops.shape(targets));
}

/** Targets of the dtype and shape of the predictions. Labels often come as integers or booleans. */
function denseTargets(given: Input, predictions: Tensor): Tensor {
  const { dtype } = predictions;
  const targets = tensorOf(given, isUntyped(given) && dtype === 'float64' ? dtype : undefined);
  const cast = targets.dtype === dtype ? targets : ops.cast(targets, { dstT: dtype });
  return checkedWhenRun(aligned(cast, staticShape(predictions), predictions), predictions);
}

function logitsOf(name: string, options: CrossEntropyOptions): (predictions: Tensor) => Tensor {
  checkOptions(name, options, { fromLogits: 'boolean' });
  return (predictions) => (options.fromLogits ? predictions : ops.log(clipped(predictions)));
}

/** For labels that are the numbers of classes. The predictions have one more axis, with a value for each class. */
export function sparseCrossEntropy(labels: Input, predictions: Input, options: CrossEntropyOptions = {}): Tensor {
  const toLogits = logitsOf('sparseCrossEntropy', options);
  return loss('sparseCrossEntropy', predictions, (scores) => {
    const shape = staticShape(scores);
    const given = tensorOf(labels, isUntyped(labels) ? 'int32' : undefined);
    if (!/^u?int/.test(given.dtype)) throw invalidArgument(`the labels must be integers, not ${given.dtype}`);
    const wide = given.dtype === 'int32' || given.dtype === 'int64' ? given : ops.cast(given, { dstT: 'int64' });
    const classes = aligned(wide, shape && shape.slice(0, -1), scores);
    const logits = toLogits(scores);
    if (shape?.length === 2) return ops.sparseSoftmaxCrossEntropyWithLogits(logits, classes).loss;
    const rows = ops.reshape(logits, ops.pack([ops.size(classes), -1]));
    return ops.sparseSoftmaxCrossEntropyWithLogits(rows, ops.reshape(classes, [-1])).loss;
  });
}

/** For targets that are distributions over the last axis, such as one-hot vectors. */
export function crossEntropy(targets: Input, predictions: Input, options: CrossEntropyOptions = {}): Tensor {
  const toLogits = logitsOf('crossEntropy', options);
  return loss('crossEntropy', predictions, (scores) =>
    ops.neg(ops.sum(ops.mul(denseTargets(targets, scores), ops.logSoftmax(toLogits(scores))), -1)),
  );
}

/** For targets of 0 or 1, each with a prediction of its own. */
export function binaryCrossEntropy(targets: Input, predictions: Input, options: CrossEntropyOptions = {}): Tensor {
  checkOptions('binaryCrossEntropy', options, { fromLogits: 'boolean' });
  return loss('binaryCrossEntropy', predictions, (scores) => {
    const y = denseTargets(targets, scores);
    if (options.fromLogits) return ops.sub(ops.softplus(scores), ops.mul(scores, y));
    const p = clipped(scores);
    return ops.neg(ops.addV2(ops.mul(y, ops.log(p)), ops.mul(ops.sub(1, y), ops.log(ops.sub(1, p)))));
  });
}

export const meanSquaredError = (targets: Input, predictions: Input): Tensor =>
  loss('meanSquaredError', predictions, (values) => ops.squaredDifference(values, denseTargets(targets, values)));

export const meanAbsoluteError = (targets: Input, predictions: Input): Tensor =>
  loss('meanAbsoluteError', predictions, (values) => ops.abs(ops.sub(values, denseTargets(targets, values))));
