// Gives values registers while it writes the code, in one walk. A value moves between a register and the stack as
// often as that pays: the one read furthest off is evicted, and each loop starts with what it needs in place.
import { LOOP_DISTANCE, type Liveness, type LoopFacts } from './liveness.js';
import { ALWAYS, type Machine } from './machine.js';
import { NONE, memory, type Operand } from './operands.js';
import { ADDRESSED, type Branch, type Loop, type Node, type Operation, type Program } from './program.js';
import { NEVER } from './references.js';
import { emptyAssignment, encodingOf, type Assignment, type Registers } from './registers.js';

/** Registers left free of constants where not all fit, for the instructions that cannot read theirs from memory. */
const SPARE_REGISTERS = 2;

export class Allocator {
  readonly #machine: Machine;
  readonly #program: Program;
  readonly #liveness: Liveness;
  readonly #registers: Registers;
  /** The loops around the present position, outermost first. */
  readonly #loops: LoopFacts[] = [];
  /** What the innermost of them must get back to. */
  #head = emptyAssignment();
  /** For each value, its register in `#head`, or `NONE`. */
  readonly #promises: Int8Array;
  readonly #constants: number[] = [];
  #position = 0;

  constructor(machine: Machine, program: Program, liveness: Liveness, registers: Registers) {
    this.#machine = machine;
    this.#program = program;
    this.#liveness = liveness;
    this.#registers = registers;
    this.#promises = new Int8Array(program.files.length).fill(NONE);
    program.constants.forEach((words, value) => words && this.#constants.push(value));
  }

  emit(block: readonly Node[]): void {
    for (let i = 0; i < block.length; i++) {
      const node = block[i];
      if (node.kind === 'operation') this.#emitOperation(node);
      else if (node.kind === 'loop') this.#emitLoop(node);
      else this.#emitBranch(node);
    }
  }

  #setHead(head: Assignment): void {
    this.#head.values.forEach((value) => value !== NONE && (this.#promises[value] = NONE));
    head.values.forEach((value, register) => value !== NONE && (this.#promises[value] = register));
    this.#head = head;
  }

  #distance(value: number, position = this.#position): number {
    return this.#liveness.distance(value, position, this.#loops);
  }

  /** Frees a register for `value`, but none that holds one of `pinned`. */
  #take(value: number, pinned: readonly number[]): number {
    const { values, available } = this.#registers;
    const candidates = available[this.#program.files[value]];
    const promised = this.#head.values;
    const own = this.#promises[value];
    if (own !== NONE && values[own] === NONE) return own;
    let chosen = NONE;
    for (let i = 0; i < candidates.length; i++) {
      const register = candidates[i];
      if (values[register] !== NONE) continue;
      if (promised[register] === NONE) return register;
      chosen = register;
    }
    if (chosen !== NONE) return chosen;
    let furthest = -Infinity;
    for (let i = 0; i < candidates.length; i++) {
      const held = values[candidates[i]];
      if (pinned.includes(held)) continue;
      let distance = this.#distance(held);
      // A constant costs no store, and no reload either unless the loop expects it here.
      if (this.#program.constants[held]) distance += promised[candidates[i]] === held ? LOOP_DISTANCE / 2 : NEVER;
      if (distance > furthest) {
        furthest = distance;
        chosen = candidates[i];
      }
    }
    this.#registers.evict(chosen);
    return chosen;
  }

  /** Whether a value in memory is read again soon enough to load it, and there is room to spare. */
  #isWorthLoading(value: number): boolean {
    const { values, available } = this.#registers;
    const candidates = available[this.#program.files[value]];
    let free = 0;
    for (let i = 0; i < candidates.length; i++) if (values[candidates[i]] === NONE) free++;
    const end = this.#loops.at(-1)?.end ?? NEVER;
    return free > SPARE_REGISTERS && this.#position + 1 + this.#distance(value, this.#position + 1) < end;
  }

  /** The source that the instruction reads from memory, or `NONE`. */
  #chooseMemorySource({ sources, inMemory, ties, address, target }: Operation): number {
    if (address) return sources.indexOf(ADDRESSED);
    for (let i = sources.length - 1; i >= 0; i--) {
      const value = sources[i];
      if (!(inMemory & (1 << i)) || this.#registers.of[value] !== NONE || (ties && value === target)) continue;
      if (!this.#isWorthLoading(value)) return i;
    }
    return NONE;
  }

  /** The source that the instruction overwrites: the target itself, one that dies here, or one that needs a load anyway. */
  #chooseTie({ sources, ties, target, reads, lastReads }: Operation, inMemory: number): number {
    let chosen = NONE;
    let best = -1;
    for (let i = sources.length - 1; i >= 0; i--) {
      if (!(ties & (1 << i)) || i === inMemory) continue;
      const value = sources[i];
      const dies = lastReads & (1 << reads.indexOf(value));
      const merit = value === target ? 3 : dies ? 2 : this.#registers.of[value] === NONE ? 1 : 0;
      if (merit > best) {
        best = merit;
        chosen = i;
      }
    }
    return chosen;
  }

  #load(value: number, pinned: readonly number[]): number {
    const registers = this.#registers;
    if (registers.of[value] === NONE) {
      const register = this.#take(value, pinned);
      registers.fetch(register, value);
      registers.assign(register, value, 0);
    }
    return encodingOf(registers.of[value]);
  }

  #emitOperation(operation: Operation): void {
    const registers = this.#registers;
    const { sources, reads, address, target, lastReads } = operation;
    this.#position = operation.position;
    const inMemory = this.#chooseMemorySource(operation);
    const tied = operation.ties ? this.#chooseTie(operation, inMemory) : NONE;
    const operands: Operand[] = [];
    for (let i = 0; i < sources.length; i++) {
      if (i === tied) operands.push(NONE);
      else if (i !== inMemory) operands.push(this.#load(sources[i], reads));
      else if (!address) operands.push(registers.home(sources[i]));
      else {
        const index = address.index === NONE ? NONE : this.#load(address.index, reads);
        operands.push(memory(this.#load(address.base, reads), address.offset, index, address.broadcast));
      }
    }

    let register = NONE;
    if (tied !== NONE) {
      const source = sources[tied];
      if (lastReads & (1 << reads.indexOf(source))) register = registers.of[source];
      if (register === NONE) registers.fetch((register = this.#take(target, reads)), source);
      operands[tied] = encodingOf(register);
    } else if (target !== NONE) register = registers.of[target];
    for (let i = 0; i < reads.length; i++) if (lastReads & (1 << i)) registers.clear(registers.of[reads[i]]);
    if (target !== NONE && register === NONE) register = this.#reuse(operation) ?? this.#take(target, []);

    operation.emit(encodingOf(register), operands, tied);
    if (target === NONE) return;
    registers.clear(registers.of[target]);
    if (!operation.isUnused) registers.assign(register, target, 1);
  }

  /** The register of a source that the loop carries and that has just died. The result is likely to be its next value. */
  #reuse({ sources, target }: Operation): number | undefined {
    const { files } = this.#program;
    if (this.#promises[target] !== NONE) return undefined;
    for (let i = 0; i < sources.length; i++) {
      if (sources[i] === ADDRESSED || files[sources[i]] !== files[target]) continue;
      const register = this.#promises[sources[i]];
      if (register !== NONE && this.#registers.values[register] === NONE) return register;
    }
    return undefined;
  }

  /** The values of one file that are in registers at the head of the loop, which is the last of `#loops`. */
  #chooseResidents(facts: LoopFacts, file: number): number[] {
    const { files } = this.#program;
    const { values, available } = this.#registers;
    const size = available[file].length;
    const isRead = (value: number): boolean => this.#liveness.isReadIn(value, facts);
    const soonest = (among: number[], count: number): number[] =>
      among.length <= count
        ? among
        : among
            .map((value) => ({ value, distance: this.#distance(value) }))
            .sort((a, b) => a.distance - b.distance)
            .slice(0, Math.max(0, count))
            .map(({ value }) => value);

    const carried = facts.carried.filter((value) => files[value] === file);
    const room = size - facts.pressure[file];
    if (room < 0) return soonest(carried, Math.min(size - SPARE_REGISTERS, Math.max(carried.length + room, size >> 1)));
    const constants = this.#constants.filter((value) => files[value] === file && isRead(value));
    if (constants.length > room) return carried.concat(soonest(constants, room - SPARE_REGISTERS));
    const passing = available[file]
      .map((register) => values[register])
      .filter((value) => value !== NONE && !carried.includes(value) && !isRead(value))
      .filter((value) => this.#position + this.#distance(value) < NEVER);
    return carried.concat(constants, soonest(passing, room - constants.length));
  }

  #planHead(facts: LoopFacts): Assignment {
    const registers = this.#registers;
    const head = emptyAssignment();
    registers.available.forEach((candidates, file) => {
      const residents = this.#chooseResidents(facts, file);
      // Where the loop must evict, a value that it only reads is stored once, beforehand.
      const fits = facts.pressure[file] <= candidates.length;
      const place = (value: number, register: number): void => {
        head.values[register] = value;
        const staysDirty = fits && registers.of[value] !== NONE && registers.isDirty[register];
        head.isDirty[register] = this.#liveness.isWrittenIn(value, facts) || staysDirty ? 1 : 0;
      };
      for (const value of residents) if (registers.of[value] !== NONE) place(value, registers.of[value]);
      const free = candidates.filter((register) => head.values[register] === NONE);
      for (const value of residents) if (registers.of[value] === NONE) place(value, free.pop()!);
    });
    return head;
  }

  #emitLoop(loop: Loop): void {
    const { assembler } = this.#machine;
    const registers = this.#registers;
    const facts = this.#liveness.loops.get(loop)!;
    const outerHead = this.#head;
    this.#position = facts.start;
    this.#loops.push(facts);
    const head = this.#planHead(facts);
    this.#setHead(head);
    registers.arrange(head);
    const counter = registers.of[loop.counter] === NONE ? registers.home(loop.counter) : registers.of[loop.counter];
    const skip = loop.mayBeEmpty ? this.#machine.skipLoop(counter) : NONE;
    if (facts.isInnermost) assembler.align(32);
    const top = assembler.length;
    registers.keepOnly(facts.liveInBody);
    this.emit(loop.body);
    registers.arrange(head);
    this.#machine.closeLoop(counter, top);
    if (skip !== NONE) assembler.land(skip);
    registers.keepOnly(facts.liveAfter);
    this.#loops.pop();
    this.#setHead(outerHead);
  }

  #emitBranch(branch: Branch): void {
    const { assembler } = this.#machine;
    const registers = this.#registers;
    const [liveInThen, liveInOtherwise] = this.#liveness.arms.get(branch)!;
    const toOtherwise = assembler.jumpForward(branch.unless);
    const before = registers.snapshot();
    registers.keepOnly(liveInThen);
    this.emit(branch.then);
    const joined = registers.snapshot();

    const endOfThen = assembler.length;
    const toEnd = assembler.jumpForward(ALWAYS);
    registers.assume(before);
    registers.keepOnly(liveInOtherwise);
    this.emit(branch.otherwise);
    // The first arm sets the assignment, less what would cost the second a needless store or load.
    joined.values.forEach((value, register) => {
      if (value === NONE) return;
      if (registers.of[value] !== NONE) joined.isDirty[register] |= registers.isDirty[registers.of[value]];
      else if (this.#program.constants[value]) joined.values[register] = NONE;
    });
    registers.arrange(joined);
    if (assembler.length === toEnd) assembler.land(toOtherwise, (assembler.length = endOfThen));
    else {
      assembler.land(toOtherwise, toEnd);
      assembler.land(toEnd);
    }
  }
}
