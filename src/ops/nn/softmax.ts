// Softmax, and the losses.
import type { FloatArray } from '../../core/dtype.js';
import { allocateArray } from '../../core/meter.js';
import { broadcasted } from '../../core/movement.js';
import { broadcastShapes, mergeDims, withRank, withRankAtLeast } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numbersOf, scalar } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { GradientCall } from '../../kernel/gradient.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { decay } from '../../numerics/special/decay.js';
import * as ops from '../algebra/index.js';

/** The softmax of one row at a time. Subtracting the row's maximum keeps the exponentials in range. */
export class SoftmaxRow {
  readonly #logits: FloatArray;
  readonly #exponentials: Float64Array;
  #start = 0;
  #max = 0;
  #sum = 0;
  #logSum = 0;

  constructor(logits: FloatArray, classes: number) {
    this.#logits = logits;
    this.#exponentials = allocateArray(Float64Array, Math.min(classes, logits.length));
  }

  moveTo(start: number): void {
    const logits = this.#logits;
    const exponentials = this.#exponentials;
    let max = -Infinity;
    let sum = 0;
    for (let i = 0; i < exponentials.length; i++) if (logits[start + i] > max) max = logits[start + i];
    for (let i = 0; i < exponentials.length; i++) sum += exponentials[i] = decay(max - logits[start + i]);
    this.#start = start;
    this.#max = max;
    this.#sum = sum;
    this.#logSum = Math.log(sum);
  }

  probability(index: number): number {
    return this.#exponentials[index] / this.#sum;
  }

  logProbability(index: number): number {
    return this.#logits[this.#start + index] - this.#max - this.#logSum;
  }
}

for (const [name, isLog] of [
  ['Softmax', false],
  ['LogSoftmax', true],
] as const) {
  implementShapeChecked(name, {
    shape: ({ inputs: [logits] }) => [withRankAtLeast(logits.shape, 1, 'the logits')],
    kernel(_, [logits], [shape]) {
      const classes = shape[shape.length - 1];
      const row = new SoftmaxRow(floatsOf(logits), classes);
      const result = Tensor.allocate(logits.dtype, shape);
      const y = floatsOf(result);
      for (let at = 0; at < y.length; at += classes) {
        row.moveTo(at);
        for (let i = 0; i < classes; i++) y[at + i] = isLog ? row.logProbability(i) : row.probability(i);
      }
      return [result];
    },
  });
}

implementShapeChecked('SoftmaxCrossEntropyWithLogits', {
  shape({ inputs: [logits, labels] }) {
    const both = broadcastShapes(logits.shape ?? [-1, -1], labels.shape ?? [-1, -1]);
    const shape = withRank(both, 2, 'the logits, broadcast with the labels,');
    return [[shape[0]], shape];
  },
  kernel(_, inputs, shapes) {
    const classes = shapes[1][1];
    const results = shapes.map((shape) => Tensor.allocate(inputs[0].dtype, shape));
    const [losses, backprop] = results.map(floatsOf);
    const [logits, labels] = inputs.map((input) => floatsOf(broadcasted(input, shapes[1])));
    const row = new SoftmaxRow(logits, classes);
    for (let example = 0, at = 0; at < logits.length; example++, at += classes) {
      row.moveTo(at);
      let loss = 0;
      for (let i = 0; i < classes; i++) {
        loss -= labels[at + i] * row.logProbability(i);
        backprop[at + i] = row.probability(i) - labels[at + i];
      }
      losses[example] = loss;
    }
    return results;
  },
});

implementShapeChecked('SparseSoftmaxCrossEntropyWithLogits', {
  shape({ inputs: [logits, labels] }) {
    const [rows, classes] = withRank(logits.shape, 2, 'the logits');
    const batch = mergeDims(rows, withRank(labels.shape, 1, 'the labels')[0], 'the numbers of logit rows and labels');
    if (classes === 0) throw invalidArgument('the logits must have at least one class');
    return [[batch], [batch, classes]];
  },
  kernel(_, [logits, labels], shapes) {
    const classes = shapes[1][1];
    const results = shapes.map((shape) => Tensor.allocate(logits.dtype, shape));
    const [losses, backprop] = results.map(floatsOf);
    const row = new SoftmaxRow(floatsOf(logits), classes);
    numbersOf(labels).forEach((label, example) => {
      if (label < 0 || label >= classes)
        throw invalidArgument(`labels[${example}] is ${label}, not in [0, ${classes})`);
      const at = example * classes;
      row.moveTo(at);
      losses[example] = -row.logProbability(label);
      for (let i = 0; i < classes; i++) backprop[at + i] = row.probability(i) - (i === label ? 1 : 0);
    });
    return results;
  },
});

implementShapeChecked('L2Loss', {
  shape: () => [[]],
  kernel(_, [input]) {
    const values = floatsOf(input);
    let sum = 0;
    for (let i = 0; i < values.length; i++) sum += values[i] * values[i];
    return [scalar(input.dtype, sum / 2)];
  },
});

const throughSoftmax = (dy: Tensor, y: Tensor): Tensor => ops.mul(ops.sub(dy, ops.sum(ops.mul(dy, y), -1, true)), y);

implementGradient('Softmax', ({ outputs: [y] }, [dy]) => [throughSoftmax(dy, y)]);
implementGradient('LogSoftmax', ({ outputs: [y] }, [dy]) => [ops.sub(dy, ops.mul(ops.sum(dy, -1, true), ops.exp(y)))]);
implementGradient('L2Loss', ({ inputs: [x] }, [dy]) => [ops.mul(x, dy)]);

/** The second output is the gradient of the loss. Only a second derivative goes through it. */
function logitsGradient(
  { inputs: [logits], outputs, reached }: GradientCall<unknown>,
  gradients: readonly Tensor[],
): Tensor {
  const throughLoss = ops.mul(ops.expand(gradients[0], -1), outputs[1]);
  if (!reached[1]) return throughLoss;
  return ops.add(throughLoss, throughSoftmax(gradients[1], emit('Softmax', [ops.broadcastLike(logits, outputs[1])])));
}

implementGradient('SparseSoftmaxCrossEntropyWithLogits', (call, gradients) => [logitsGradient(call, gradients)]);

implementGradient('SoftmaxCrossEntropyWithLogits', (call, gradients) => {
  const [logits, labels] = call.inputs;
  const byLabels = (): Tensor => {
    const logProbabilities = emit('LogSoftmax', [ops.broadcastLike(logits, call.outputs[1])]);
    const throughLoss = ops.mul(ops.expand(gradients[0], -1), logProbabilities);
    return ops.neg(call.reached[1] ? ops.add(throughLoss, gradients[1]) : throughLoss);
  };
  return ops.ifWanted(
    call,
    () => ops.unbroadcast(logitsGradient(call, gradients), logits),
    () => ops.unbroadcast(byLabels(), labels),
  );
});
