// Which values are needed where, and how soon. Constants are never live: they can always be made again.
import { NONE } from './assembler.js';
import { ADDRESSED, type Branch, type Loop, type Node, type Operation, type Program } from './program.js';

export interface LoopFacts {
  readonly start: number;
  readonly end: number;
  readonly isInnermost: boolean;
  /** Every value that the loop reads or writes, constants included. */
  readonly used: ReadonlySet<number>;
  readonly written: ReadonlySet<number>;
  /** What an iteration reads before it writes it. */
  readonly inputs: ReadonlySet<number>;
  liveAtHead: ReadonlySet<number>;
  liveAfter: ReadonlySet<number>;
  /** Less than at the head where the body overwrites a value that is needed only after the loop. */
  liveInBody: ReadonlySet<number>;
  /** For each file, the most values from `used` that are live at once. */
  pressure: readonly number[];
}

/** What a read counts as further off for each loop that must end first. */
export const LOOP_DISTANCE = 1 << 20;

interface Usage {
  readonly used: Set<number>;
  readonly written: Set<number>;
}

export class Liveness {
  readonly loops = new Map<Loop, LoopFacts>();
  /** What is live at the start of each arm. */
  readonly arms = new Map<Branch, readonly ReadonlySet<number>[]>();
  /** For each value, the positions between which it may be needed. */
  readonly from: Int32Array;
  readonly to: Int32Array;
  readonly liveAtStart = new Set<number>();
  readonly #program: Program;
  readonly #readPositions: number[][];
  #position = 0;

  constructor(program: Program, parameters: readonly number[]) {
    this.#program = program;
    this.from = new Int32Array(program.files.length).fill(2 ** 31 - 1);
    this.to = new Int32Array(program.files.length);
    this.#readPositions = program.files.map(() => []);
    for (const value of parameters) this.from[value] = 0;
    this.#number(program.body, undefined);
    this.#mark(program.body, this.liveAtStart);
  }

  /** How far it is from `position`, inside `loops` (outermost first), to the next read of `value`. */
  distance(value: number, position: number, loops: readonly LoopFacts[]): number {
    const next = this.#nextRead(value, position);
    let penalty = 0;
    for (let depth = loops.length - 1; depth >= 0; depth--, penalty += LOOP_DISTANCE) {
      const { start, end } = loops[depth];
      if (next <= end) break;
      const first = this.#nextRead(value, start);
      if (first <= end) return penalty + end - position + first - start;
    }
    return penalty + next - position;
  }

  #nextRead(value: number, position: number): number {
    const positions = this.#readPositions[value];
    let low = 0;
    let high = positions.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (positions[middle] < position) low = middle + 1;
      else high = middle;
    }
    return low < positions.length ? positions[low] : Infinity;
  }

  #cover(value: number, start: number, end: number): void {
    if (start < this.from[value]) this.from[value] = start;
    if (end > this.to[value]) this.to[value] = end;
  }

  /** Gives operations their positions, and finds what each loop touches. */
  #number(block: readonly Node[], usage: Usage | undefined): void {
    for (let i = 0; i < block.length; i++) {
      const node = block[i];
      if (node.kind === 'operation') this.#numberOperation(node, usage);
      else if (node.kind === 'loop') this.#numberLoop(node, usage);
      else for (const arm of [node.then, node.otherwise]) this.#number(arm, usage);
    }
  }

  #numberOperation(operation: Operation, usage: Usage | undefined): void {
    const { sources, address, target } = operation;
    const position = (operation.position = ++this.#position);
    const reads = (operation.reads = address ? sources.filter((source) => source !== ADDRESSED) : sources);
    if (address) reads.push(address.base);
    if (address && address.index !== NONE) reads.push(address.index);
    for (let i = 0; i < reads.length; i++) {
      this.#readPositions[reads[i]].push(position);
      this.#cover(reads[i], position, position);
      usage?.used.add(reads[i]);
    }
    if (target === NONE) return;
    this.#cover(target, position, position);
    usage?.used.add(target);
    usage?.written.add(target);
  }

  #numberLoop(loop: Loop, outer: Usage | undefined): void {
    const start = ++this.#position;
    const loopsBefore = this.loops.size;
    const usage = { used: new Set([loop.counter]), written: new Set([loop.counter]) };
    this.#number(loop.body, usage);
    const end = ++this.#position;
    this.#readPositions[loop.counter].push(end);
    const inputs = new Set([loop.counter]);
    this.#findInputs(loop.body, inputs);
    const isInnermost = this.loops.size === loopsBefore;
    this.loops.set(loop, {
      start,
      end,
      isInnermost,
      ...usage,
      inputs,
      liveAtHead: inputs,
      liveAfter: inputs,
      liveInBody: inputs,
      pressure: [],
    });
    if (!outer) return;
    for (const value of usage.used) outer.used.add(value);
    for (const value of usage.written) outer.written.add(value);
  }

  /** Turns what is live after the block into what is live before it. */
  #findInputs(block: readonly Node[], live: Set<number>): void {
    const { constants } = this.#program;
    for (let i = block.length - 1; i >= 0; i--) {
      const node = block[i];
      if (node.kind === 'operation') {
        live.delete(node.target);
        for (let j = 0; j < node.reads.length; j++) if (!constants[node.reads[j]]) live.add(node.reads[j]);
      } else if (node.kind === 'loop') {
        for (const value of this.loops.get(node)!.inputs) live.add(value);
      } else {
        const other = new Set(live);
        this.#findInputs(node.then, live);
        this.#findInputs(node.otherwise, other);
        for (const value of other) live.add(value);
      }
    }
  }

  #count(values: Iterable<number>): number[] {
    const counts = [0, 0];
    for (const value of values) counts[this.#program.files[value]]++;
    return counts;
  }

  /** As `findInputs`, but records what it learns. Gives the most values live at once in each file. */
  #mark(block: readonly Node[], live: Set<number>): number[] {
    const { constants, files } = this.#program;
    let counts = this.#count(live);
    let peaks = [...counts];
    for (let i = block.length - 1; i >= 0; i--) {
      const node = block[i];
      if (node.kind !== 'operation') {
        const inner = node.kind === 'loop' ? this.#markLoop(node, live) : this.#markBranch(node, live);
        counts = this.#count(live);
        peaks = peaks.map((peak, file) => Math.max(peak, inner[file], counts[file]));
        continue;
      }
      const { target, reads } = node;
      if (target !== NONE) {
        node.isUnused = !live.delete(target);
        if (!node.isUnused) counts[files[target]]--;
      }
      for (let j = 0; j < reads.length; j++) {
        const value = reads[j];
        if (constants[value] || live.has(value)) continue;
        node.lastReads |= 1 << j;
        live.add(value);
        if (++counts[files[value]] > peaks[files[value]]) peaks[files[value]]++;
      }
    }
    return peaks;
  }

  #markLoop(loop: Loop, live: Set<number>): number[] {
    const facts = this.loops.get(loop)!;
    facts.liveAfter = new Set(live);
    for (const value of facts.inputs) live.add(value);
    for (const value of live) this.#cover(value, facts.start, facts.end);
    const liveInBody = new Set(live);
    const peaks = this.#mark(loop.body, liveInBody);
    const passing = this.#count([...live].filter((value) => !facts.used.has(value)));
    facts.liveAtHead = new Set(live);
    facts.liveInBody = liveInBody;
    facts.pressure = peaks.map((peak, file) => peak - passing[file]);
    return peaks;
  }

  #markBranch(branch: Branch, live: Set<number>): number[] {
    const arms = [new Set(live), new Set(live)];
    const [first, second] = [this.#mark(branch.then, arms[0]), this.#mark(branch.otherwise, arms[1])];
    this.arms.set(branch, arms);
    live.clear();
    for (const arm of arms) for (const value of arm) live.add(value);
    return first.map((peak, file) => Math.max(peak, second[file]));
  }
}
