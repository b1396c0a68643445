// Encodes x86-64 instructions: the legacy forms for integers, and VEX or EVEX for vectors.
import { ALWAYS } from '../machine/machine.js';
import { NONE, checkOffset, memory, type Memory, type Operand } from '../machine/operands.js';

/** As the base of an address: the kernel's pool of constants. */
export const POOL = -2;
export const [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI] = [0, 1, 2, 3, 4, 5, 6, 7];

export interface VectorOpcode {
  /** 0 for none, then 66, F3 and F2. */
  readonly prefix: number;
  /** 1 for 0F, then 0F38 and 0F3A. */
  readonly map: number;
  readonly code: number;
  readonly w: number;
  /** The vector length in bytes, or 0 for the target's. */
  readonly width: number;
  /** The size of a memory operand, or 0 for the vector length. EVEX scales short displacements by it. */
  readonly memoryBytes: number;
}

export const CONDITIONS = {
  aboveOrEqual: 0x3,
  equal: 0x4,
  notEqual: 0x5,
  less: 0xc,
  greaterOrEqual: 0xd,
  lessOrEqual: 0xe,
  always: ALWAYS,
} as const;

/** Added to a mask register's number: clear the other lanes instead of keeping them. */
export const ZEROING = 0x80;

const NOPS = [
  [0x90],
  [0x66, 0x90],
  [0x0f, 0x1f, 0x00],
  [0x0f, 0x1f, 0x40, 0],
  [0x0f, 0x1f, 0x44, 0, 0],
  [0x66, 0x0f, 0x1f, 0x44, 0, 0],
  [0x0f, 0x1f, 0x80, 0, 0, 0, 0],
  [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

const fitsByte = (value: number): boolean => value === (value << 24) >> 24;

/** The X and B bits, which extend an operand's register numbers. */
function extensionBits(operand: Operand): number {
  if (typeof operand === 'number') return operand >> 3;
  return (operand.index >= 8 ? 2 : 0) | (operand.base >= 8 ? 1 : 0);
}

export class Assembler {
  #bytes = new Uint8Array(4096);
  /** May be set back over a jump that turned out to be needless. */
  length = 0;
  readonly #pool: number[] = [];
  readonly #poolOffsets = new Map<string, number>();
  /** `distance` is from the end of the instruction, as if the pool began at the start of the code. */
  readonly #poolReferences: { position: number; distance: number }[] = [];

  /** Vectors of 64 bytes are encoded with EVEX, and those of 32 with VEX. */
  constructor(readonly vectorBytes: 32 | 64) {}

  byte(value: number): void {
    if (this.length === this.#bytes.length) {
      const larger = new Uint8Array(2 * this.length);
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    this.#bytes[this.length++] = value;
  }

  bytes(...values: number[]): void {
    for (const value of values) this.byte(value);
  }

  word(value: number): void {
    for (let shift = 0; shift < 32; shift += 8) this.byte(value >> shift);
  }

  setWord(position: number, value: number): void {
    for (let i = 0; i < 4; i++) this.#bytes[position + i] = value >> (8 * i);
  }

  /** Puts words in the pool, aligned to their size. A lone word is marked as a broadcast. */
  constant(words: readonly number[]): Memory {
    const key = words.join();
    if (!this.#poolOffsets.has(key)) {
      while (this.#pool.length % words.length) this.#pool.push(0);
      this.#poolOffsets.set(key, 4 * this.#pool.length);
      this.#pool.push(...words);
    }
    return memory(POOL, this.#poolOffsets.get(key), NONE, words.length === 1);
  }

  /** Writes ModRM and what follows it, up to the instruction's immediate. */
  #operands(register: number, operand: Operand, scale: number, immediateBytes: number): void {
    const field = (register & 7) << 3;
    if (typeof operand === 'number') return this.byte(0xc0 | field | (operand & 7));
    const { base, index, offset } = operand;
    if (base === POOL) {
      this.byte(field | 5);
      this.#poolReferences.push({ position: this.length, distance: offset - (this.length + 4 + immediateBytes) });
      return this.word(0);
    }
    checkOffset(offset);
    const mode = offset === 0 && (base & 7) !== RBP ? 0 : fitsByte(offset / scale) ? 0x40 : 0x80;
    if (index === NONE && (base & 7) !== RSP) this.byte(mode | field | (base & 7));
    else {
      this.byte(mode | field | 4);
      this.byte(((index === NONE ? RSP : index & 7) << 3) | (base & 7));
    }
    if (mode === 0x40) this.byte(offset / scale);
    else if (mode === 0x80) this.word(offset);
  }

  /** A 64-bit instruction. `register` may be the digit that extends the opcode. */
  int(opcode: number, register: number, operand: Operand, immediateBytes = 0): void {
    this.byte(0x48 | ((register >> 3) << 2) | extensionBits(operand));
    if (opcode > 0xff) this.byte(opcode >> 8);
    this.byte(opcode);
    this.#operands(register, operand, 1, immediateBytes);
  }

  /** For the opcodes that have a form with a one-byte immediate two places on. */
  intWithImmediate(opcode: number, register: number, operand: Operand, immediate: number): void {
    const isShort = fitsByte(immediate);
    this.int(isShort ? opcode + 2 : opcode, register, operand, isShort ? 1 : 4);
    if (isShort) this.byte(immediate);
    else this.word(immediate);
  }

  /** Takes values from -2^31 up to 2^32, and leaves the flags alone. */
  setInt(register: number, value: number): void {
    if (value < 0) this.int(0xc7, 0, register, 4);
    else this.withRegister(0xb8, register);
    this.word(value);
  }

  /** For the opcodes that hold their register in their low bits. */
  withRegister(opcode: number, register: number): void {
    if (register >= 8) this.byte(0x41);
    this.byte(opcode | (register & 7));
  }

  /** `second` is 0 where the instruction has no such register. */
  vector(opcode: VectorOpcode, first: number, second: number, last: Operand, immediate = NONE, mask = 0): void {
    if (this.vectorBytes === 32) return this.vex(opcode, first, second, last, immediate);
    const width = opcode.width || 64;
    const broadcast = typeof last !== 'number' && last.broadcast;
    const extensions = ((first & 8) << 4) | (extensionBits(last) << 5) | (first & 16);
    this.byte(0x62);
    this.byte((extensions ^ 0xf0) | opcode.map);
    this.byte((opcode.w << 7) | ((~second & 15) << 3) | 4 | opcode.prefix);
    this.byte((width & 0x60) | (broadcast ? 0x10 : 0) | (second & 16 ? 0 : 8) | mask);
    this.byte(opcode.code);
    this.#operands(first, last, broadcast ? 4 : opcode.memoryBytes || width, immediate === NONE ? 0 : 1);
    if (immediate !== NONE) this.byte(immediate);
  }

  vex(opcode: VectorOpcode, first: number, second: number, last: Operand, immediate = NONE): void {
    const extensions = extensionBits(last);
    const tail = ((~second & 15) << 3) | (opcode.width === 16 ? 0 : 4) | opcode.prefix;
    if (extensions === 0 && opcode.map === 1 && opcode.w === 0) {
      this.byte(0xc5);
      this.byte(((~first & 8) << 4) | tail);
    } else {
      this.byte(0xc4);
      this.byte(((~first & 8) << 4) | ((~extensions & 3) << 5) | opcode.map);
      this.byte((opcode.w << 7) | tail);
    }
    this.byte(opcode.code);
    this.#operands(first, last, 1, immediate === NONE ? 0 : 1);
    if (immediate !== NONE) this.byte(immediate);
  }

  /** Gives what `land` needs to aim the jump. */
  jumpForward(condition: number): number {
    if (condition === CONDITIONS.always) this.byte(0xe9);
    else this.bytes(0x0f, 0x80 | condition);
    this.word(0);
    return this.length;
  }

  land(jump: number, position = this.length): void {
    this.setWord(jump - 4, position - jump);
  }

  jumpBack(condition: number, position: number): void {
    const distance = position - (this.length + 2);
    if (fitsByte(distance)) this.bytes(0x70 | condition, distance);
    else this.land(this.jumpForward(condition), position);
  }

  align(boundary: number): void {
    while (this.length % boundary) this.bytes(...NOPS[Math.min(boundary - (this.length % boundary), NOPS.length) - 1]);
  }

  /** The code and then its pool, to be placed at a multiple of 64. */
  finish(): Uint8Array {
    while (this.length % 64) this.byte(0xcc);
    for (const { position, distance } of this.#poolReferences) this.setWord(position, this.length + distance);
    for (const word of this.#pool) this.word(word);
    return this.#bytes.subarray(0, this.length);
  }
}
