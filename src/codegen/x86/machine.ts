// The moves and loops that register allocation asks for, in x86-64.
import type { Machine } from '../machine/machine.js';
import { memory, type Memory, type Operand } from '../machine/operands.js';
import { INT_FILE } from '../machine/program.js';
import { CONDITIONS, RCX, RDX, RSI, RSP, type Assembler } from './assembler.js';
import { DIGIT, INT, VECTOR } from './opcodes.js';

export class X86Machine implements Machine {
  readonly vectorBytes: number;
  readonly registers: readonly (readonly number[])[];
  readonly parameterRegisters = [RSI, RDX, RCX];
  readonly stackPointer = RSP;
  readonly firstSlot = 16;

  constructor(readonly assembler: Assembler) {
    this.vectorBytes = assembler.vectorBytes;
    this.registers = [
      [...Array(16).keys()].filter((register) => register !== RSP),
      [...Array(this.vectorBytes === 64 ? 32 : 16).keys()],
    ];
  }

  constant(words: readonly number[]): Memory {
    // Only EVEX can broadcast an operand.
    const widen = words.length === 1 && this.vectorBytes === 32;
    return this.assembler.constant(widen ? new Array<number>(8).fill(words[0]) : words);
  }

  setInt(register: number, value: number): void {
    this.assembler.setInt(register, value);
  }

  setZero(vector: number): void {
    this.assembler.vector(VECTOR.vxorps, vector, vector, vector);
  }

  copy(file: number, register: number, source: Operand): void {
    const { assembler } = this;
    if (file === INT_FILE) assembler.int(INT.load, register, source);
    else if (typeof source === 'number') assembler.vector(VECTOR.vmovaps, register, 0, source);
    else if (source.broadcast) assembler.vector(VECTOR.vbroadcastss, register, 0, memory(source.base, source.offset));
    else assembler.vector(VECTOR.vmovups, register, 0, source);
  }

  store(file: number, register: number, home: Memory): void {
    if (file === INT_FILE) this.assembler.int(INT.store, register, home);
    else this.assembler.vector(VECTOR.vmovupsStore, register, 0, home);
  }

  skipLoop(counter: Operand): number {
    this.assembler.intWithImmediate(INT.immediate, DIGIT.cmp, counter, 0);
    return this.assembler.jumpForward(CONDITIONS.lessOrEqual);
  }

  closeLoop(counter: Operand, top: number): void {
    this.assembler.int(INT.step, DIGIT.dec, counter);
    this.assembler.jumpBack(CONDITIONS.notEqual, top);
  }
}
