// Decoding in connectionist temporal classification (Graves et al., 2006). A sequence is a row of log probabilities for each
// step, and the last class is the blank.
import { insertRanked } from './ranked.js';

function logAdd(a: number, b: number): number {
  if (a === -Infinity) return b;
  if (b === -Infinity) return a;
  return Math.max(a, b) + Math.log1p(Math.exp(-Math.abs(a - b)));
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
