// Connectionist temporal classification (Graves et al., 2006). A sequence is a row of log probabilities for each
// step, and the last class is the blank.
import { allocateArray } from '../core/meter.js';
import { insertRanked } from './ranked.js';

function logAdd(a: number, b: number): number {
  if (a === -Infinity) return b;
  if (b === -Infinity) return a;
  return Math.max(a, b) + Math.log1p(Math.exp(-Math.abs(a - b)));
}

/** The same for three, with one logarithm. */
function logAddThree(a: number, b: number, c: number): number {
  const most = Math.max(a, b, c);
  if (most === -Infinity) return most;
  return most + Math.log(shareOf(a - most) + shareOf(b - most) + shareOf(c - most));
}

/** In a sum with one, a term below this is lost. */
const LEAST_LOG_SHARE = -40;
const shareOf = (log: number): number => (log === 0 ? 1 : log < LEAST_LOG_SHARE ? 0 : Math.exp(log));

export interface Alignment {
  /** Of the labels, over all paths that spell them. */
  readonly logProbability: number;
  /** For each step and class, the share of those paths that pass through it. */
  readonly occupancy: Float64Array;
}

/** The forward-backward algorithm, over states that alternate between blanks and labels. There is at least one step. */
export function alignLabels(
  steps: readonly Float64Array[],
  labels: readonly number[],
  mergeRepeated: boolean,
  poll: () => void,
): Alignment {
  const classes = steps[0].length;
  const blank = classes - 1;
  const states = [...labels.flatMap((label) => [blank, label]), blank];
  const count = states.length;
  const mayStay = states.map((label) => mergeRepeated || label === blank);
  const maySkipTo = states.map((label, i) => i % 2 === 1 && i > 1 && !(mergeRepeated && label === states[i - 2]));

  const forward = allocateArray(Float64Array, steps.length * count);
  for (let i = 0; i < count; i++) forward[i] = steps[0][states[i]] + (i < 2 ? 0 : -Infinity);
  for (let t = 1, at = 0; t < steps.length; t++) {
    poll();
    for (let i = 0; i < count; i++, at++) {
      const arriving = logAddThree(
        mayStay[i] ? forward[at] : -Infinity,
        i ? forward[at - 1] : -Infinity,
        maySkipTo[i] ? forward[at - 2] : -Infinity,
      );
      forward[at + count] = steps[t][states[i]] + arriving;
    }
  }
  const logProbability = forward.subarray(-Math.min(2, count)).reduce(logAdd);

  const occupancy = allocateArray(Float64Array, steps.length * classes);
  const backward = allocateArray(Float64Array, count).fill(-Infinity, 0, -2);
  for (let t = steps.length - 1; t >= 0 && logProbability !== -Infinity; t--) {
    poll();
    for (let i = 0; i < count; i++) {
      occupancy[t * classes + states[i]] += Math.exp(forward[t * count + i] + backward[i] - logProbability);
      backward[i] += steps[t][states[i]];
    }
    for (let i = 0; i < count; i++) {
      backward[i] = logAddThree(
        mayStay[i] ? backward[i] : -Infinity,
        i + 1 < count ? backward[i + 1] : -Infinity,
        i + 2 < count && maySkipTo[i + 2] ? backward[i + 2] : -Infinity,
      );
    }
  }
  return { logProbability, occupancy };
}

/** A sequence of labels, with the log probabilities of the paths that spell it and end in a blank or in a label. */
class Prefix {
  readonly children = new Map<number, Prefix>();
  /** Minus infinity outside the beam. */
  total = -Infinity;
  blank = -Infinity;
  nonBlank = -Infinity;
  previousTotal = -Infinity;
  previousBlank = -Infinity;

  constructor(
    readonly parent: Prefix | null,
    readonly label: number,
  ) {}

  /** Of the paths up to the previous step that `label` would lengthen. */
  extendableBy(label: number): number {
    return label === this.label ? this.previousBlank : this.previousTotal;
  }

  setPaths(blank: number, nonBlank: number): void {
    this.blank = blank;
    this.nonBlank = nonBlank;
    this.total = logAdd(blank, nonBlank);
  }
}

const isLikelier = (a: Prefix, b: Prefix): boolean => a.total > b.total;

/** Beams hold the least likely prefix first. Candidates are tried in TensorFlow's order, which affects what survives. */
function advanceBeam(previous: readonly Prefix[], step: Float64Array, width: number): Prefix[] {
  const blank = step.length - 1;
  const likeliestFirst = previous.toReversed();
  const beam: Prefix[] = [];
  const qualifies = (total: number): boolean => total > (beam.length < width ? -Infinity : beam[0].total);
  for (const prefix of previous) {
    prefix.previousTotal = prefix.total;
    prefix.previousBlank = prefix.blank;
  }
  for (const prefix of likeliestFirst) {
    const { parent, label } = prefix;
    const fromParent = parent && parent.total > -Infinity ? parent.extendableBy(label) : -Infinity;
    const nonBlank = parent ? logAdd(prefix.nonBlank, fromParent) + step[label] : -Infinity;
    prefix.setPaths(prefix.previousTotal + step[blank], nonBlank);
    insertRanked(beam, prefix, isLikelier);
  }
  for (const prefix of likeliestFirst) {
    if (!qualifies(prefix.previousTotal)) continue;
    for (let label = 0; label < blank; label++) {
      let child = prefix.children.get(label);
      if (child && child.total > -Infinity) continue;
      const total = prefix.extendableBy(label) + step[label];
      if (qualifies(total)) {
        if (beam.length === width) beam.shift()?.setPaths(-Infinity, -Infinity);
        if (!child) prefix.children.set(label, (child = new Prefix(prefix, label)));
        child.setPaths(-Infinity, total);
        insertRanked(beam, child, isLikelier);
      } else if (child) {
        child.previousTotal = child.previousBlank = -Infinity;
      }
    }
  }
  return beam;
}

export interface Decoding {
  readonly labels: number[];
  readonly logProbability: number;
}

/** The likeliest label sequences that a beam of `width` finds, best first: `count` of them, if there are as many. */
export function beamSearch(steps: readonly Float64Array[], width: number, count: number, poll: () => void): Decoding[] {
  let beam = [new Prefix(null, -1)];
  beam[0].setPaths(0, -Infinity);
  for (const step of steps) {
    poll();
    beam = advanceBeam(beam, step, width);
  }
  return beam
    .slice(-count)
    .reverse()
    .map((last) => {
      const labels: number[] = [];
      for (let prefix = last; prefix.parent; prefix = prefix.parent) labels.push(prefix.label);
      return { labels: labels.reverse(), logProbability: last.total };
    });
}
