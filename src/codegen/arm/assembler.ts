// Encodes A64 instructions. An immediate or an address that does not fit one is built in `SCRATCH`.
import { resourceExhausted } from '../../core/status.js';
import { ALWAYS, type Jumps } from '../machine/machine.js';
import { NONE, checkOffset, memory, type Memory } from '../machine/operands.js';
import { CONTROL, IMMEDIATE, INT, WIDE, type Access } from './opcodes.js';

export const LANES = 4;
export const SCRATCH = 16;
/** The link register, which holds the address of the constants while a kernel runs. */
export const POOL = 30;
/** Which of the two it is depends on the instruction. */
export const [SP, ZERO] = [31, 31];

/** How many instructions a jump can cross, with a condition and without. */
export const CONDITIONAL_REACH = 1 << 18;
const REACH = 1 << 25;
export const IMMEDIATE_LIMIT = 1 << 12;
const SHIFTED_IMMEDIATE = 1 << 22;
/** What turns an `Access` into its other forms. */
const [SCALED_OFFSET, REGISTER_OFFSET] = [0x01000000, 0x00206800];

/** Positions count instructions. */
export class Assembler implements Jumps {
  readonly #words: number[] = [];
  length = 0;
  readonly #pool: number[] = [];
  readonly #poolOffsets = new Map<string, number>();

  /** With `hasFarJumps` a conditional jump takes two instructions, and is not held to `CONDITIONAL_REACH`. */
  constructor(private readonly hasFarJumps = false) {}

  /** For the usual layout: the result and up to two sources. */
  emit(opcode: number, d = 0, n = 0, m = 0): void {
    this.#words[this.length++] = opcode | (m << 16) | (n << 5) | d;
  }

  immediate(opcode: number, d: number, n: number, value: number): void {
    this.emit(opcode | (value << 10), d, n);
  }

  /** Takes values from -2^31 up to 2^32. */
  setInt(d: number, value: number): void {
    const [low, high] = [value & 0xffff, value >>> 16];
    if (value < 0) this.emit(WIDE.movn, d, low ^ 0xffff);
    else this.emit(WIDE.movz, d, low);
    if (high !== (value < 0 ? 0xffff : 0)) this.emit(WIDE.movk | (1 << 21), d, high);
  }

  /** Gives the position that `fill` needs to put an unsigned value in `d`, once it is known. */
  setIntLater(d: number): number {
    this.emit(WIDE.movz, d);
    this.emit(WIDE.movk | (1 << 21), d);
    return this.length - 2;
  }

  fill(position: number, value: number): void {
    this.#words[position] |= (value & 0xffff) << 5;
    this.#words[position + 1] |= (value >>> 16) << 5;
  }

  /** Either register may be the stack pointer. A value of more than 24 bits overwrites `SCRATCH` first. */
  addImmediate(d: number, n: number, value: number): void {
    const size = Math.abs(value);
    if (size >= IMMEDIATE_LIMIT ** 2) {
      this.setInt(SCRATCH, value);
      return this.emit(INT.addExtended, d, n, SCRATCH);
    }
    const opcode = value < 0 ? IMMEDIATE.sub : IMMEDIATE.add;
    const [low, high] = [size % IMMEDIATE_LIMIT, Math.floor(size / IMMEDIATE_LIMIT)];
    if (high > 0) this.immediate(opcode | SHIFTED_IMMEDIATE, d, n, high);
    if (low > 0 || high === 0) this.immediate(opcode, d, high > 0 ? d : n, low);
  }

  /** Gives a register that holds `base + offset`. */
  #offsetBase(base: number, offset: number): number {
    if (offset === 0) return base;
    this.addImmediate(SCRATCH, base, offset);
    return SCRATCH;
  }

  access({ code, bytes }: Access, register: number, { base, index, offset }: Memory): void {
    checkOffset(offset);
    if (index !== NONE) return this.emit(code | REGISTER_OFFSET, register, this.#offsetBase(base, offset), index);
    const fitsScaled = offset >= 0 && offset % bytes === 0 && offset / bytes < IMMEDIATE_LIMIT;
    if (!fitsScaled && offset >= -256 && offset < 256)
      return this.emit(code | ((offset & 0x1ff) << 12), register, base);
    const near = fitsScaled ? offset : offset & (IMMEDIATE_LIMIT - bytes);
    this.immediate(code | SCALED_OFFSET, register, this.#offsetBase(base, offset - near), near / bytes);
  }

  /** For the opcodes in `LANE`. */
  accessLane(opcode: number, register: number, { base, index, offset }: Memory, lane = 0): void {
    checkOffset(offset);
    const start = this.#offsetBase(base, offset);
    if (index !== NONE) this.emit(INT.add, SCRATCH, start, index);
    this.emit(opcode | ((lane >> 1) << 30) | ((lane & 1) << 12), register, index === NONE ? start : SCRATCH);
  }

  /** For the opcodes in `PAIR`: `first` and the register after it, at `offset` from the stack pointer. */
  accessPair(opcode: number, first: number, offset: number): void {
    this.emit(opcode | ((offset / 8) << 15) | ((first + 1) << 10), first, SP);
  }

  /** Puts a vector in the pool. A lone word stands for every lane. */
  constant(words: readonly number[]): Memory {
    const key = words.join();
    if (!this.#poolOffsets.has(key)) {
      this.#poolOffsets.set(key, 4 * this.#pool.length);
      for (let lane = 0; lane < LANES; lane++) this.#pool.push(words[lane % words.length]);
    }
    return memory(POOL, this.#poolOffsets.get(key));
  }

  jumpForward(condition: number): number {
    if (condition !== ALWAYS && !this.hasFarJumps) this.emit(CONTROL.bCond, condition);
    else {
      // The opposite condition steps over the jump.
      if (condition !== ALWAYS) this.emit(CONTROL.bCond, condition ^ 1, 2);
      this.emit(CONTROL.b);
    }
    return this.length;
  }

  land(jump: number, position = this.length): void {
    const distance = position - (jump - 1);
    const isConditional = this.#words[jump - 1] !== CONTROL.b;
    this.#words[jump - 1] |= isConditional ? (distance & (2 * CONDITIONAL_REACH - 1)) << 5 : distance & (2 * REACH - 1);
  }

  align(boundary: number): void {
    while ((4 * this.length) % boundary) this.emit(CONTROL.nop);
  }

  /** The code, and straight after it the pool. */
  finish(): Uint8Array {
    if (this.length >= REACH)
      throw resourceExhausted(`A kernel has ${this.length} instructions, and may have ${REACH}`);
    const words = new Int32Array(this.length + this.#pool.length);
    words.set(this.#words.slice(0, this.length));
    words.set(this.#pool, this.length);
    return new Uint8Array(words.buffer);
  }
}
