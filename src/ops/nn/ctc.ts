// The loss and the decoders of connectionist temporal classification. Logits are [steps, batch, classes].
import type { FloatArray } from '../../core/dtype.js';
import { fastLoops } from '../../core/fast-loops.js';
import { allocateArray } from '../../core/meter.js';
import { mergeDims, normalizeAxis, range, withRank, type Shape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument, type StatusError } from '../../core/status.js';
import { temporaryArray } from '../../core/temporaries.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, fromNumbers, listOf, numbersOf, vector } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { alignLabels } from '../../numerics/ctc-alignment.js';
import { beamSearch } from '../../numerics/ctc.js';
import * as ops from '../algebra/index.js';
import { sparseRows } from '../sparse/from-splits.js';
import { expectShape } from './operands.js';
import { SoftmaxRow } from './softmax.js';

/** For lengths that do not fit, the decoders have another status code than the loss. */
type Refusal = (message: string) => StatusError;

function logitsShape(logits: ShapeInput, lengths: ShapeInput, refuse: Refusal): Shape {
  const [steps, batch, classes] = withRank(logits.shape, 3, 'the inputs');
  const [count] = withRank(lengths.shape, 1, 'sequence_length');
  if (steps === 0 || classes === 0) throw invalidArgument('the inputs must have at least one step and one class');
  if (batch >= 0 && count >= 0 && batch !== count) {
    throw refuse(`sequence_length has ${count} entries for a batch of ${batch}`);
  }
  return [steps, mergeDims(batch, count), classes];
}

function checkedLengths({ shape: [steps] }: Tensor, lengths: Tensor, refuse: Refusal): number[] {
  return listOf(lengths).map((length, b) => {
    if (length < 0 || length > steps) throw refuse(`sequence_length[${b}] is ${length}, not from 0 to ${steps}`);
    return length;
  });
}

/** For each sequence, where each of its steps starts in the logits. */
function stepOffsets(logits: Tensor, lengths: Tensor, refuse: Refusal): number[][] {
  const [, batch, classes] = logits.shape;
  return checkedLengths(logits, lengths, refuse).map((length, b) =>
    range(length).map((t) => (t * batch + b) * classes),
  );
}

function logSoftmaxAt(logits: Tensor, offsets: readonly number[]): Float64Array[] {
  const classes = logits.shape[2];
  const row = new SoftmaxRow(floatsOf(logits), classes);
  const all = allocateArray(Float64Array, offsets.length * classes);
  return offsets.map((offset, t) => {
    row.moveTo(offset);
    for (let i = 0; i < classes; i++) all[t * classes + i] = row.logProbability(i);
    return all.subarray(t * classes, (t + 1) * classes);
  });
}

function softmaxAt(row: SoftmaxRow, offsets: readonly number[], steps: Float64Array): void {
  const classes = (steps.length / offsets.length) | 0;
  for (let t = 0, at = 0; t < offsets.length; t++) {
    row.moveTo(offsets[t]);
    for (let i = 0; i < classes; i++) steps[at++] = row.probability(i);
  }
}

const collapsed = (labels: readonly number[]): number[] => labels.filter((label, i) => label !== labels[i - 1]);

/** The rows of a sparse matrix. */
function labelsBySequence(indices: Tensor, values: Tensor, batch: number): number[][] {
  const pairs = numbersOf(indices);
  const rows = range(batch).map((): number[] => []);
  numbersOf(values).forEach((label, i) => {
    const [row, column] = pairs.subarray(2 * i, 2 * i + 2);
    const follows = i === 0 || row > pairs[2 * i - 2] || (row === pairs[2 * i - 2] && column > pairs[2 * i - 1]);
    if (row < 0 || row >= batch || column < 0 || !follows) {
      throw invalidArgument(`labels_indices[${i}] is [${row}, ${column}], which is out of range or out of order`);
    }
    rows[row].push(label);
  });
  return rows;
}

/** Labels from the blank up may pad the end of a sequence. */
function withoutPadding(labels: readonly number[], blank: number, sequence: number): number[] {
  const kept = labels.filter((label) => label < blank);
  if (kept.some((label, i) => label < 0 || labels[i] >= blank)) {
    throw invalidArgument(
      `the labels of sequence ${sequence} must be in [0, ${blank}), but are [${labels.join(', ')}]`,
    );
  }
  return kept;
}

implementShapeChecked('CTCLoss', {
  shape({ inputs: [logits, indices, values, lengths] }) {
    expectShape(indices, [withRank(values.shape, 1, 'labels_values')[0], 2], 'labels_indices');
    const shape = logitsShape(logits, lengths, invalidArgument);
    if (shape[1] === 0) throw invalidArgument('the batch must not be empty');
    return [[shape[1]], shape];
  },
  kernel({ attrs }, [logits, indices, values, lengths], shapes) {
    const [longest, batch, classes] = logits.shape;
    const [row, probabilities] = [
      new SoftmaxRow(floatsOf(logits), classes),
      allocateArray(Float64Array, longest * classes),
    ];
    const results = shapes.map((shape) => Tensor.allocate(logits.dtype, shape));
    const [losses, gradient] = results.map(floatsOf);
    const sequences = stepOffsets(logits, lengths, invalidArgument);
    labelsBySequence(indices, values, batch).forEach((stated, b) => {
      const offsets = sequences[b];
      if (!stated.length) throw invalidArgument(`sequence ${b} has no labels`);
      const labels = withoutPadding(attrs.preprocess_collapse_repeated ? collapsed(stated) : stated, classes - 1, b);
      if (stated.length > offsets.length) {
        if (attrs.ignore_longer_outputs_than_inputs) return;
        throw invalidArgument(`sequence ${b} has ${stated.length} labels but only ${offsets.length} steps`);
      }
      const steps = probabilities.subarray(0, offsets.length * classes);
      softmaxAt(row, offsets, steps);
      losses[b] = -alignLabels(steps, classes, labels, attrs.ctc_merge_repeated);
      offsets.forEach((offset, t) => gradient.set(steps.subarray(t * classes, (t + 1) * classes), offset));
    });
    return results;
  },
});

/** The indices, values and shape of a sparse matrix with these rows. */
function sparseLabels(rows: readonly (readonly number[])[]): Tensor[] {
  const [labels, splits]: number[][] = [[], [0]];
  for (const row of rows) {
    for (const label of row) labels.push(label);
    splits.push(labels.length);
  }
  return sparseRows(vector('int64', labels), splits);
}

function decodedShapes([logits, lengths]: readonly ShapeInput[], paths: number): Shape[] {
  const [, batch] = logitsShape(logits, lengths, failedPrecondition);
  return [...[[-1, 2], [-1], [2]].flatMap((shape) => new Array<Shape>(paths).fill(shape)), [batch, paths]];
}

/** The first of the greatest in each row. They are read in the order that they lie in. */
function likeliestClasses(values: FloatArray, classes: number): Int32Array {
  const likeliest = temporaryArray(Int32Array, values.length / classes);
  if (fastLoops()?.findGreatest(likeliest, values)) return likeliest;
  for (let row = 0, start = 0; row < likeliest.length; row++, start += classes) {
    let best = start;
    for (let at = start + 1, most = values[start]; at < start + classes; at++)
      if (values[at] > most) most = values[(best = at)];
    likeliest[row] = best - start;
  }
  return likeliest;
}

implementShapeChecked('CTCGreedyDecoder', {
  shape: ({ inputs }) => decodedShapes(inputs, 1),
  kernel({ attrs }, [logits, lengths]) {
    const [, batch, classes] = logits.shape;
    const blank = normalizeAxis(attrs.blank_index, classes, 'blank_index');
    const values = floatsOf(logits);
    const [likeliest, costs] = [likeliestClasses(values, classes), allocateArray(Float64Array, batch)];
    const rows = checkedLengths(logits, lengths, failedPrecondition).map((length, b) => {
      const labels: number[] = [];
      for (let row = b, last = blank; row < length * batch; last = likeliest[row], row += batch) {
        const best = likeliest[row];
        costs[b] -= values[row * classes + best];
        if (best !== blank && !(attrs.merge_repeated && best === last)) labels.push(best);
      }
      return labels;
    });
    return [...sparseLabels(rows), fromNumbers(logits.dtype, [batch, 1], costs)];
  },
});

implementShapeChecked('CTCBeamSearchDecoder', {
  shape: ({ attrs, inputs }) => decodedShapes(inputs, attrs.top_paths),
  kernel({ attrs: { beam_width, top_paths, merge_repeated }, environment }, [logits, lengths]) {
    const decodings = stepOffsets(logits, lengths, failedPrecondition).map((offsets, b) => {
      const found = beamSearch(logSoftmaxAt(logits, offsets), beam_width, top_paths, () => environment.checkDeadline());
      if (found.length < top_paths) {
        throw invalidArgument(`top_paths is ${top_paths}, but the beam of sequence ${b} holds only ${found.length}`);
      }
      return found;
    });
    const matrices = range(top_paths).map((path) =>
      sparseLabels(decodings.map((found) => (merge_repeated ? collapsed(found[path].labels) : found[path].labels))),
    );
    const scores = decodings.flat().map((decoding) => decoding.logProbability);
    return [
      ...range(3).flatMap((part) => matrices.map((matrix) => matrix[part])),
      fromNumbers(logits.dtype, [decodings.length, top_paths], scores),
    ];
  },
});

implementGradient('CTCLoss', ({ outputs: [, gradient] }, [dy]) => [
  ops.mul(ops.expand(dy, -1), emit('PreventGradient', [gradient], { message: 'CTCLoss has no second derivative' })),
]);

implementGradient(['CTCGreedyDecoder', 'CTCBeamSearchDecoder'], noGradient);
