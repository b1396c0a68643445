// Where each value is at one point of a kernel, and the moves, spills and reloads that change that.
import type { Liveness } from './liveness.js';
import type { Machine } from './machine.js';
import { NONE, memory, type Memory } from './operands.js';
import { INT_FILE, type Program } from './program.js';

/** Registers are numbered in one series here: 32 for integers, then the vectors. */
const FIRST_VECTOR = 32;
const REGISTER_COUNT = FIRST_VECTOR + 32;

export const encodingOf = (register: number): number => (register < FIRST_VECTOR ? register : register - FIRST_VECTOR);

/** A live value that is in no register is in its stack slot. */
export interface Assignment {
  /** For each register, its value or `NONE`. */
  readonly values: Int32Array;
  /** For each register, whether its value's stack slot is out of date. */
  readonly isDirty: Uint8Array;
}

export const emptyAssignment = (): Assignment => ({
  values: new Int32Array(REGISTER_COUNT).fill(NONE),
  isDirty: new Uint8Array(REGISTER_COUNT),
});

export class Registers implements Assignment {
  readonly values = new Int32Array(REGISTER_COUNT).fill(NONE);
  readonly isDirty = new Uint8Array(REGISTER_COUNT);
  /** For each value, its register or `NONE`. */
  readonly of: Int32Array;
  /** The registers that each file offers. */
  readonly available: readonly (readonly number[])[];
  /** Grows as slots are needed. */
  frameBytes: number;
  readonly #machine: Machine;
  readonly #program: Program;
  readonly #liveness: Liveness;
  readonly #homes: (Memory | undefined)[];
  readonly #slots: { readonly file: number; readonly home: Memory; busyUntil: number }[] = [];

  constructor(machine: Machine, program: Program, liveness: Liveness) {
    this.frameBytes = machine.firstSlot;
    this.#machine = machine;
    this.#program = program;
    this.#liveness = liveness;
    this.#homes = new Array<undefined>(program.files.length).fill(undefined);
    this.of = new Int32Array(program.files.length).fill(NONE);
    this.available = machine.registers.map((offered, file) =>
      offered.map((register) => register + file * FIRST_VECTOR),
    );
  }

  snapshot(): Assignment {
    return { values: this.values.slice(), isDirty: this.isDirty.slice() };
  }

  /** Takes an assignment as true, and writes no code. */
  assume({ values, isDirty }: Assignment): void {
    for (let register = 0; register < REGISTER_COUNT; register++) this.clear(register);
    for (let register = 0; register < REGISTER_COUNT; register++)
      if (values[register] !== NONE) this.assign(register, values[register], isDirty[register]);
  }

  assign(register: number, value: number, isDirty: number): void {
    this.values[register] = value;
    this.isDirty[register] = isDirty;
    this.of[value] = register;
  }

  clear(register: number): void {
    if (register === NONE || this.values[register] === NONE) return;
    this.of[this.values[register]] = NONE;
    this.values[register] = NONE;
    this.isDirty[register] = 0;
  }

  /** Forgets every value but these and the constants. */
  keepOnly(live: readonly number[]): void {
    this.values.forEach((value, register) => {
      if (value !== NONE && !live.includes(value) && !this.#program.constants[value]) this.clear(register);
    });
  }

  /** The value's place in memory: in the pool for a constant, and otherwise on the stack. */
  home(value: number): Memory {
    const words = this.#program.constants[value];
    return (this.#homes[value] ??= words ? this.#machine.constant(words) : this.#findSlot(value));
  }

  #findSlot(value: number): Memory {
    const file = this.#program.files[value];
    const { start, end } = this.#liveness.lifetime(value);
    let slot = this.#slots.find((old) => old.file === file && old.busyUntil < start);
    if (!slot) {
      const size = file === INT_FILE ? 8 : this.#machine.vectorBytes;
      const offset = Math.ceil(this.frameBytes / size) * size;
      this.frameBytes = offset + size;
      this.#slots.push((slot = { file, home: memory(this.#machine.stackPointer, offset), busyUntil: 0 }));
    }
    slot.busyUntil = end;
    return slot.home;
  }

  /** Brings the stack slot of the register's value up to date. */
  save(register: number): void {
    if (!this.isDirty[register]) return;
    const value = this.values[register];
    this.#machine.store(this.#program.files[value], encodingOf(register), this.home(value));
    this.isDirty[register] = 0;
  }

  evict(register: number): void {
    this.save(register);
    this.clear(register);
  }

  /** Copies a value into a register from wherever it is, without noting that. The flags are left alone. */
  fetch(register: number, value: number): void {
    const source = this.of[value];
    const file = this.#program.files[value];
    const target = encodingOf(register);
    if (source !== NONE) this.#machine.copy(file, target, encodingOf(source));
    else if (this.#program.constants[value]?.every((word) => word === 0)) this.#machine.setZero(target);
    else this.#machine.copy(file, target, this.home(value));
  }

  /** Writes the code that turns the present assignment into `wanted`. */
  arrange(wanted: Assignment): void {
    let moves: number[] = [];
    this.values.forEach((value, register) => {
      if (value === NONE) return;
      const destination = wanted.values[register] === value ? register : wanted.values.indexOf(value);
      if (destination < 0) return this.evict(register);
      if (!wanted.isDirty[destination]) this.save(register);
      if (destination !== register) moves.push(destination);
    });
    while (moves.length > 0) {
      // Where every destination is taken the moves form a cycle, which one value leaves by way of the stack.
      const destination = moves.find((register) => this.values[register] === NONE) ?? moves[0];
      const value = wanted.values[destination];
      this.evict(destination);
      const source = this.of[value];
      const isDirty = this.isDirty[source];
      this.fetch(destination, value);
      this.clear(source);
      this.assign(destination, value, isDirty);
      moves = moves.filter((register) => register !== destination && this.of[wanted.values[register]] !== NONE);
    }
    wanted.values.forEach((value, register) => {
      if (value !== NONE && this.of[value] === NONE) this.fetch(register, value);
    });
    this.assume(wanted);
  }
}
