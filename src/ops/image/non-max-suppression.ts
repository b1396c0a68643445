// Picks boxes in order of score, passing over those that overlap one already picked. A box is two opposite corners.
import type { FloatArray } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { allocateArray } from '../../core/meter.js';
import { transposed } from '../../core/movement.js';
import { mergeDims, multiplyDims, withRank, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf, numberOf, numbersOf, scalar, vector } from '../../core/values.js';
import type { Environment } from '../../kernel/context.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import { ScoreHeap } from '../../numerics/score-heap.js';
import { expectShape } from '../nn/operands.js';

const { fround, max, min } = Math;

interface Picked {
  readonly index: number;
  readonly score: number;
}

interface Rules {
  readonly limit: number;
  readonly overlapThreshold: number;
  readonly scoreThreshold: number;
  /** Soft suppression lowers a score for each overlap, and has no use for `overlapThreshold`. */
  readonly lower?: (score: number, overlap: number) => number;
}

/** Only as many boxes are put in order as it takes to fill the limit. It changes `scores`. */
function pickBoxes(
  scores: Float32Array,
  overlapOf: (a: number, b: number) => number,
  { limit, overlapThreshold, scoreThreshold, lower }: Rules,
  environment: Environment,
): Picked[] {
  const queue = new ScoreHeap(scores, scoreThreshold);
  /** For each box, how many of the picked ones it has been compared with. */
  const compared = allocateArray(Int32Array, scores.length);
  const picked: Picked[] = [];
  while (queue.size && picked.length < limit) {
    environment.checkDeadline();
    const index = queue.best;
    let score = scores[index];
    for (let k = picked.length - 1; k >= compared[index] && score > scoreThreshold; k--) {
      const overlap = overlapOf(index, picked[k].index);
      if (lower) score = lower(score, overlap);
      else if (overlap > overlapThreshold) score = -Infinity;
    }
    compared[index] = picked.length;
    const isPicked = score === scores[index];
    if (isPicked) picked.push({ index, score });
    if (isPicked || !(score > scoreThreshold)) queue.dropBest();
    else queue.rescoreBest(score);
  }
  return picked;
}

function copyOfScores(all: FloatArray): Float32Array {
  const scores = allocateArray(Float32Array, all.length);
  scores.set(all);
  return scores;
}

/** The same boxes, each with its least coordinates first. */
function uprightCorners(boxes: Tensor): Float32Array {
  const [given, corners] = [floatsOf(boxes), allocateArray(Float32Array, boxes.size)];
  for (let at = 0; at < corners.length; at += at & 1 ? 3 : 1) {
    corners[at] = min(given[at], given[at + 2]);
    corners[at + 2] = max(given[at], given[at + 2]);
  }
  return corners;
}

const areaAt = (boxes: Float32Array, at: number): number =>
  fround(fround(boxes[at + 2] - boxes[at]) * fround(boxes[at + 3] - boxes[at + 1]));

const sharedLength = (boxes: Float32Array, a: number, b: number): number =>
  max(0, fround(min(boxes[a + 2], boxes[b + 2]) - max(boxes[a], boxes[b])));

/** Of the upright boxes at two offsets, in float32: boxes on a grid often overlap by exactly the threshold. */
function intersectionOverUnion(boxes: Float32Array, a: number, b: number): number {
  // Most pairs lie apart. On which side cannot be foreseen, so one branch is quicker than four.
  const isApart =
    +(boxes[a + 2] <= boxes[b]) |
    +(boxes[b + 2] <= boxes[a]) |
    +(boxes[a + 3] <= boxes[b + 1]) |
    +(boxes[b + 3] <= boxes[a + 1]);
  if (isApart) return 0;
  const shared = fround(sharedLength(boxes, a, b) * sharedLength(boxes, a + 1, b + 1));
  return shared && fround(shared / fround(fround(areaAt(boxes, a) + areaAt(boxes, b)) - shared));
}

function overlapsAny(boxes: Float32Array, at: number, others: readonly number[], threshold: number): boolean {
  for (const other of others) if (intersectionOverUnion(boxes, at, other) > threshold) return true;
  return false;
}

function checkedThreshold(threshold: number): number {
  if (!(threshold >= 0 && threshold <= 1)) throw invalidArgument(`iou_threshold must be in [0, 1], not ${threshold}`);
  return threshold;
}

function expectScalars(inputs: readonly ShapeInput[], names: readonly string[]): void {
  inputs.forEach((input, i) => expectShape(input, [], names[i]));
}

/** The value of a count, or -1 while that is unknown. */
function countIn(input: ShapeInput, least: number, name: string): number {
  const count = input.value && numberOf(input.value, name);
  if (count !== null && count < least) throw invalidArgument(`${name} must be at least ${least}, not ${count}`);
  return count ?? -1;
}

/** Only the first two versions lack a threshold for scores. */
const NO_SCORE_THRESHOLD = -Infinity;

for (const version of ['', 'V2', 'V3', 'V4', 'V5'] as const) {
  const isPadded = (attrs: object): boolean =>
    'pad_to_max_output_size' in attrs && attrs.pad_to_max_output_size === true;
  /** Each version gives some of the indices, their scores and their count. */
  const outputs = <T>(indices: T, scores: T, count: T): T[] =>
    version === 'V5' ? [indices, scores, count] : version === 'V4' ? [indices, count] : [indices];

  implementShapeChecked(`NonMaxSuppression${version}`, {
    shape({ attrs, inputs: [boxes, scores, ...settings] }) {
      expectShape(scores, [expectShape(boxes, [-1, 4], 'boxes')[0]], 'scores');
      expectScalars(settings, ['max_output_size', 'iou_threshold', 'score_threshold', 'soft_nms_sigma']);
      const length = isPadded(attrs) ? countIn(settings[0], 0, 'max_output_size') : -1;
      return outputs<Shape>([length], [length], []);
    },
    kernel({ attrs, environment }, [boxes, scores, ...settings]) {
      const [limit, threshold, scoreThreshold = NO_SCORE_THRESHOLD, sigma = 0] = settings.map(
        (input) => numbersOf(input)[0],
      );
      if (limit < 0) throw invalidArgument(`max_output_size must not be negative, but is ${limit}`);
      if (!(sigma >= 0)) throw invalidArgument(`soft_nms_sigma must not be negative, but is ${sigma}`);
      const round = rounderOf('T' in attrs ? attrs.T : 'float32');
      const decay = round(-0.5 / sigma);
      const rules: Rules = {
        limit,
        overlapThreshold: round(checkedThreshold('iou_threshold' in attrs ? attrs.iou_threshold : threshold)),
        scoreThreshold: round(scoreThreshold),
        lower: sigma
          ? (score, overlap) => round(score * round(Math.exp(round(round(decay * overlap) * overlap))))
          : undefined,
      };
      const corners = uprightCorners(boxes);
      const overlapOf = (a: number, b: number): number => round(intersectionOverUnion(corners, 4 * a, 4 * b));
      const picked = pickBoxes(copyOfScores(floatsOf(scores)), overlapOf, rules, environment);
      const length = isPadded(attrs) ? limit : picked.length;
      const [indices, pickedScores] = [Tensor.allocate('int32', [length]), Tensor.allocate('float32', [length])];
      indices.elements.set(picked.map((box) => box.index));
      pickedScores.elements.set(picked.map((box) => box.score));
      return outputs<Tensor>(indices, pickedScores, scalar('int32', picked.length));
    },
  });
}

implementShapeChecked('NonMaxSuppressionWithOverlaps', {
  shape({ inputs: [overlaps, scores, ...settings] }) {
    const [rows, columns] = withRank(overlaps.shape, 2, 'overlaps');
    expectShape(scores, [mergeDims(rows, columns, 'the rows and columns of overlaps')], 'scores');
    expectScalars(settings, ['max_output_size', 'overlap_threshold', 'score_threshold']);
    return [[-1]];
  },
  kernel({ environment }, [overlaps, scores, ...settings]) {
    const [limit, overlapThreshold, scoreThreshold] = settings.map((input) => numbersOf(input)[0]);
    if (limit < 0) throw invalidArgument(`max_output_size must not be negative, but is ${limit}`);
    const matrix = floatsOf(overlaps);
    const overlapOf = (a: number, b: number): number => matrix[a * scores.size + b];
    const picked = pickBoxes(
      copyOfScores(floatsOf(scores)),
      overlapOf,
      { limit, overlapThreshold, scoreThreshold },
      environment,
    );
    return [
      vector(
        'int32',
        picked.map((box) => box.index),
      ),
    ];
  },
});

implementShapeChecked('CombinedNonMaxSuppression', {
  shape({ attrs, inputs: [boxes, scores, ...settings] }) {
    const [images, anchors, variants] = expectShape(boxes, [-1, -1, -1, 4], 'boxes');
    const [batch, , classes] = expectShape(scores, [images, anchors, variants === 1 ? -1 : variants], 'scores');
    expectScalars(settings, ['max_output_size_per_class', 'max_total_size', 'iou_threshold', 'score_threshold']);
    const perClass = countIn(settings[0], 1, 'max_output_size_per_class');
    const total = countIn(settings[1], 1, 'max_total_size');
    const length = attrs.pad_per_class ? min(total, multiplyDims([perClass, classes])) : total;
    return [[batch, length, 4], [batch, length], [batch, length], [batch]];
  },
  kernel({ attrs, environment }, [boxes, scores, ...settings], shapes) {
    const [perClass, , threshold, scoreThreshold] = settings.map((input) => numbersOf(input)[0]);
    checkedThreshold(threshold);
    const [batch, anchors, classes] = scores.shape;
    const [variants, length] = [boxes.shape[2], shapes[0][1]];
    const results = shapes.map((shape, i) => Tensor.allocate(i === 3 ? 'int32' : 'float32', shape));
    const [outBoxes, outScores, outClasses, counts] = results.map(numbersOf);
    const [corners, upright] = [floatsOf(boxes), uprightCorners(boxes)];
    const byClass = transposed(scores, [0, 2, 1]).elements as Float32Array;
    // A box can only be suppressed by a better one, so all the classes are gone through at once, until there are enough.
    for (let image = 0; image < batch && anchors; image++) {
      const own = byClass.subarray(image * classes * anchors, (image + 1) * classes * anchors);
      const picked: number[][] = [];
      for (const queue = new ScoreHeap(own, scoreThreshold); queue.size && counts[image] < length; queue.dropBest()) {
        environment.checkDeadline();
        const label = (queue.best / anchors) >>> 0;
        const at = 4 * ((image * anchors + (queue.best - label * anchors)) * variants + min(label, variants - 1));
        const rivals = (picked[label] ??= []);
        if (rivals.length >= perClass || overlapsAny(upright, at, rivals, threshold)) continue;
        rivals.push(at);
        const place = image * length + counts[image]++;
        for (let i = 0; i < 4; i++)
          outBoxes[4 * place + i] = attrs.clip_boxes ? max(0, min(corners[at + i], 1)) : corners[at + i];
        outScores[place] = own[queue.best];
        outClasses[place] = label;
      }
    }
    return results;
  },
});
