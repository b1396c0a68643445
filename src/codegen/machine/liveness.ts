// Which values are needed where, and how soon. Constants are never live: they can always be made again.
import { LiveSet } from './live-set.js';
import { NONE } from './operands.js';
import { ADDRESSED, INT_FILE, VECTOR_FILE } from './program.js';
import type { Branch, Loop, Node, Operation, Program } from './program.js';
import { References } from './references.js';

export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface LoopFacts extends Span {
  readonly isInnermost: boolean;
  readonly liveAfter: readonly number[];
  /** What is live at the head and is read or written in the loop. */
  readonly carried: readonly number[];
  /** Lacks what is needed only after the loop, if the body overwrites it. */
  readonly liveInBody: readonly number[];
  /** For each file, the most values live at once, without those that the loop never touches. */
  readonly pressure: readonly number[];
}

interface LoopOutline extends Span {
  readonly isInnermost: boolean;
  /** What an iteration reads before it writes it. */
  readonly inputs: readonly number[];
}

/** What a read counts as further off for each loop that must end first. */
export const LOOP_DISTANCE = 1 << 20;

export class Liveness {
  readonly loops = new Map<Loop, LoopFacts>();
  /** What is live at the start of each arm. */
  readonly arms = new Map<Branch, readonly (readonly number[])[]>();
  readonly liveAtStart: readonly number[];
  readonly #program: Program;
  readonly #reads: References;
  readonly #writes: References;
  readonly #live: LiveSet;
  readonly #outlines = new Map<Loop, LoopOutline>();
  /** For each value, from the start of the first to the end of the last loop that it is live around. */
  readonly #loopSpans: (Span | undefined)[];
  #position = 0;

  constructor(program: Program, parameters: readonly number[]) {
    this.#program = program;
    this.#reads = new References(program.files.length);
    this.#writes = new References(program.files.length);
    this.#live = new LiveSet(program.files);
    this.#loopSpans = new Array<undefined>(program.files.length).fill(undefined);
    for (const value of parameters) this.#writes.add(value, 0);
    this.#number(program.body);
    this.#live.replace([]);
    this.#mark(program.body, [0, 0]);
    this.liveAtStart = this.#live.toArray();
  }

  isReadIn(value: number, { start, end }: Span): boolean {
    return this.#reads.next(value, start) <= end;
  }

  isWrittenIn(value: number, { start, end }: Span): boolean {
    return this.#writes.next(value, start) <= end;
  }

  /** The positions between which the value may be needed. */
  lifetime(value: number): Span {
    const looped = this.#loopSpans[value];
    return {
      start: Math.min(this.#writes.next(value, 0), looped?.start ?? Infinity),
      end: Math.max(this.#reads.last(value), this.#writes.last(value), looped?.end ?? 0),
    };
  }

  /** How far it is from `position`, inside `loops` (outermost first), to the next read of `value`. */
  distance(value: number, position: number, loops: readonly Span[]): number {
    const next = this.#reads.next(value, position);
    let penalty = 0;
    for (let depth = loops.length - 1; depth >= 0; depth--, penalty += LOOP_DISTANCE) {
      const { start, end } = loops[depth];
      if (next <= end) break;
      const first = this.#reads.next(value, start);
      if (first <= end) return penalty + end - position + first - start;
    }
    return penalty + next - position;
  }

  /** Gives operations their positions, and outlines the loops. */
  #number(block: readonly Node[]): void {
    for (let i = 0; i < block.length; i++) {
      const node = block[i];
      if (node.kind === 'operation') this.#numberOperation(node);
      else if (node.kind === 'loop') this.#outline(node);
      else for (const arm of [node.then, node.otherwise]) this.#number(arm);
    }
  }

  #numberOperation(operation: Operation): void {
    const { sources, address, target } = operation;
    const position = (operation.position = ++this.#position);
    const reads = (operation.reads = address ? sources.slice() : sources);
    if (address) reads[sources.indexOf(ADDRESSED)] = address.base;
    if (address && address.index !== NONE) reads.push(address.index);
    for (let i = 0; i < reads.length; i++) this.#reads.add(reads[i], position);
    if (target !== NONE) this.#writes.add(target, position);
  }

  #outline(loop: Loop): void {
    const start = ++this.#position;
    const loopsBefore = this.#outlines.size;
    this.#number(loop.body);
    const end = ++this.#position;
    this.#reads.add(loop.counter, end);
    this.#writes.add(loop.counter, end);
    this.#live.replace([loop.counter]);
    this.#findInputs(loop.body);
    const isInnermost = this.#outlines.size === loopsBefore;
    this.#outlines.set(loop, { start, end, isInnermost, inputs: this.#live.toArray() });
  }

  /** Turns what is live after the block into what is live before it. */
  #findInputs(block: readonly Node[]): void {
    const { constants } = this.#program;
    const live = this.#live;
    for (let i = block.length - 1; i >= 0; i--) {
      const node = block[i];
      if (node.kind === 'loop') live.addAll(this.#outlines.get(node)!.inputs);
      else if (node.kind === 'branch') this.#walkArms(node, (arm) => this.#findInputs(arm));
      else {
        if (node.target !== NONE) live.delete(node.target);
        for (let j = 0; j < node.reads.length; j++) if (!constants[node.reads[j]]) live.add(node.reads[j]);
      }
    }
  }

  /** Walks back through both arms from the same end, and gives what is live at the start of each. */
  #walkArms(branch: Branch, walk: (arm: readonly Node[]) => void): number[][] {
    const live = this.#live;
    const after = live.toArray();
    walk(branch.then);
    const arms = [live.replace(after)];
    walk(branch.otherwise);
    arms.push(live.toArray());
    live.addAll(arms[0]);
    return arms;
  }

  /** As `findInputs`, but records what it learns, and raises `peaks` to the most values live at once in each file. */
  #mark(block: readonly Node[], peaks: number[]): void {
    const { constants } = this.#program;
    const live = this.#live;
    const { counts } = live;
    for (let i = block.length; i >= 0; i--) {
      const node = i < block.length ? block[i] : undefined;
      if (node?.kind === 'operation') {
        const { target, reads } = node;
        if (target !== NONE) node.isUnused = !live.delete(target);
        for (let j = 0; j < reads.length; j++) if (!constants[reads[j]] && live.add(reads[j])) node.lastReads |= 1 << j;
      } else if (node?.kind === 'loop') this.#markLoop(node, peaks);
      else if (node)
        this.arms.set(
          node,
          this.#walkArms(node, (arm) => this.#mark(arm, peaks)),
        );
      if (counts[INT_FILE] > peaks[INT_FILE]) peaks[INT_FILE] = counts[INT_FILE];
      if (counts[VECTOR_FILE] > peaks[VECTOR_FILE]) peaks[VECTOR_FILE] = counts[VECTOR_FILE];
    }
  }

  #markLoop(loop: Loop, outerPeaks: number[]): void {
    const outline = this.#outlines.get(loop)!;
    const { start, end, isInnermost } = outline;
    const live = this.#live;
    const liveAfter = live.toArray();
    live.addAll(outline.inputs);
    const liveAtHead = live.toArray();
    const pressure = [0, 0];
    this.#mark(loop.body, pressure);
    const liveInBody = live.replace(liveAtHead);
    pressure.forEach((peak, file) => (outerPeaks[file] = Math.max(outerPeaks[file], peak)));
    const carried = [];
    for (const value of liveAtHead) {
      const span = this.#loopSpans[value] ?? outline;
      this.#loopSpans[value] = { start: Math.min(start, span.start), end: Math.max(end, span.end) };
      if (this.isReadIn(value, outline) || this.isWrittenIn(value, outline)) carried.push(value);
      else pressure[this.#program.files[value]]--;
    }
    this.loops.set(loop, { start, end, isInnermost, liveAfter, carried, liveInBody, pressure });
  }
}
