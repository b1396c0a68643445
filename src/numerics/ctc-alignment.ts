// The forward-backward algorithm of connectionist temporal classification, over states that alternate between blanks and
// labels. The probability of a long path is too small for a float, and logarithms are slow. So each is kept as a pair: a
// size from 1 to about `UNIT`, and the number of times that this is to be divided by `UNIT`. That depth is infinite for zero.
import { allocateArray, checkDeadline } from '../core/meter.js';
import { temporaryArray } from '../core/temporaries.js';

const UNIT = 2 ** 256;
/** From a depth of -1 on. What lies any deeper is lost in a sum. */
const SCALES = Float64Array.of(UNIT, 1, 1 / UNIT, 1 / UNIT / UNIT);
const [MAY_STAY, MAY_SKIP_TO] = [1, 2];

/** The paths that have come to each state. Going backward is going forward through the labels in reverse. */
class Front {
  readonly states: Int32Array;
  readonly pairs: Float64Array;
  readonly #moves: Int32Array;

  constructor(labels: readonly number[], blank: number, mergeRepeated: boolean) {
    const count = 2 * labels.length + 1;
    this.states = temporaryArray(Int32Array, count).fill(blank);
    this.#moves = temporaryArray(Int32Array, count).fill(MAY_STAY);
    labels.forEach((label, i) => {
      const isRepeat = i > 0 && label === labels[i - 1];
      this.states[2 * i + 1] = label;
      this.#moves[2 * i + 1] = mergeRepeated ? MAY_STAY | (isRepeat ? 0 : MAY_SKIP_TO) : MAY_SKIP_TO;
    });
    this.pairs = temporaryArray(Float64Array, 2 * count);
    for (let at = 3; at < this.pairs.length; at += 2) this.pairs[at] = Infinity;
    this.pairs[0] = 1;
  }

  /** Takes the step whose probabilities start at `step`. `arrivals` gets the paths before they are weighed by those. */
  advance(steps: Float64Array, step: number, arrivals: Float64Array, row: number): void {
    const { states, pairs } = this;
    const [moves, unit, fraction] = [this.#moves, SCALES[0], SCALES[2]];
    let [leftSize, leftDepth, size, depth] = [0, Infinity, 0, Infinity];
    for (let i = 0, at = 0; i < states.length; i++, at += 2) {
      const [ownSize, ownDepth, move] = [pairs[at], pairs[at + 1], moves[i]];
      // What comes to a blank is just what may come to the next label, if the blank can be skipped.
      if (!(move & MAY_SKIP_TO)) {
        size = leftSize;
        depth = leftDepth;
      }
      if (move & MAY_STAY) {
        if (ownDepth === depth) size += ownSize;
        else if (ownDepth > depth) size += ownDepth === depth + 1 ? ownSize * fraction : 0;
        else {
          size = ownSize + (depth === ownDepth + 1 ? size * fraction : 0);
          depth = ownDepth;
        }
      }
      arrivals[row + at] = size;
      arrivals[row + at + 1] = depth;
      let [weighed, deeper] = [size * steps[step + states[i]], depth];
      if (weighed === 0) deeper = Infinity;
      else if (weighed >= unit) [weighed, deeper] = [weighed * fraction, deeper - 1];
      else for (; weighed < 1; deeper++) weighed *= unit;
      pairs[at] = weighed;
      pairs[at + 1] = deeper;
      leftSize = ownSize;
      leftDepth = ownDepth;
    }
  }
}

/**
 * The log probability of the labels, over all paths that spell them. `steps` has the probabilities of the classes, of
 * which the last is the blank, for at least one step. From each it takes the share of those paths that pass through it.
 */
export function alignLabels(
  steps: Float64Array,
  classes: number,
  labels: readonly number[],
  mergeRepeated: boolean,
): number {
  const [forward, backward] = [labels, labels.toReversed()].map(
    (order) => new Front(order, classes - 1, mergeRepeated),
  );
  const { states, pairs } = backward;
  const [length, width] = [steps.length / classes, pairs.length];
  const arrivals = allocateArray(Float64Array, (length + 1) * width);
  // All the paths come to the last blank in one more step, whatever its probabilities.
  for (let t = 0; t <= length; t++) {
    checkDeadline();
    forward.advance(steps, t < length ? t * classes : 0, arrivals, t * width);
  }
  const [total, depth] = arrivals.subarray(-2);
  // A softmax with one NaN has nothing else.
  for (let at = 0; at < steps.length; at += classes) if (Number.isNaN(steps[at])) return steps.fill(NaN)[0];

  const inverse = 1 / total;
  for (let t = length - 1; t >= 0 && total; t--) {
    checkDeadline();
    backward.advance(steps, t * classes, arrivals, length * width);
    for (let i = 0, at = (t + 1) * width - 2; i < states.length; i++, at -= 2) {
      const deeper = arrivals[at + 1] + pairs[2 * i + 1] - depth;
      if (deeper < 3)
        steps[t * classes + states[i]] -= arrivals[at] * pairs[2 * i] * inverse * SCALES[(deeper + 1) | 0];
    }
  }
  return Math.log(total) - depth * Math.log(UNIT);
}
