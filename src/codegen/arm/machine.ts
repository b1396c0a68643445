// The moves and loops that register allocation asks for, in A64.
import type { Machine } from '../machine/machine.js';
import type { Memory, Operand } from '../machine/operands.js';
import { INT_FILE } from '../machine/program.js';
import { LANES, SP, ZERO, type Assembler } from './assembler.js';
import { ACCESS, CONDITIONS, IMMEDIATE, INT, MOVI_ZERO, VECTOR } from './opcodes.js';

/** Holds a loop's counter that lives on the stack, while it is worked on. */
const SPILLED_COUNTER = 17;
/** Left out are two for scratch, the platform's own register, the frame pointer and the pool's address. */
const INT_REGISTERS = [...Array(29).keys()].filter((register) => register < 16 || register > 18);
export const VECTOR_REGISTERS = 32;

export class ArmMachine implements Machine {
  readonly vectorBytes = 4 * LANES;
  readonly registers = [INT_REGISTERS, [...Array(VECTOR_REGISTERS).keys()]];
  readonly parameterRegisters = [1, 2, 3];
  readonly stackPointer = SP;
  readonly firstSlot = 16;

  constructor(readonly assembler: Assembler) {}

  constant(words: readonly number[]): Memory {
    return this.assembler.constant(words);
  }

  setInt(register: number, value: number): void {
    this.assembler.setInt(register, value);
  }

  setZero(vector: number): void {
    this.assembler.emit(MOVI_ZERO, vector);
  }

  copy(file: number, register: number, source: Operand): void {
    const { assembler } = this;
    if (typeof source !== 'number') assembler.access(file === INT_FILE ? ACCESS.ldrX : ACCESS.ldrQ, register, source);
    else if (file === INT_FILE) assembler.emit(INT.orr, register, ZERO, source);
    else assembler.emit(VECTOR.orr, register, source, source);
  }

  store(file: number, register: number, home: Memory): void {
    this.assembler.access(file === INT_FILE ? ACCESS.strX : ACCESS.strQ, register, home);
  }

  #inRegister(counter: Operand): number {
    if (typeof counter === 'number') return counter;
    this.copy(INT_FILE, SPILLED_COUNTER, counter);
    return SPILLED_COUNTER;
  }

  skipLoop(counter: Operand): number {
    this.assembler.immediate(IMMEDIATE.subs, ZERO, this.#inRegister(counter), 0);
    return this.assembler.jumpForward(CONDITIONS.lessOrEqual);
  }

  closeLoop(counter: Operand, top: number): void {
    const { assembler } = this;
    const register = this.#inRegister(counter);
    assembler.immediate(IMMEDIATE.subs, register, register, 1);
    if (typeof counter !== 'number') this.store(INT_FILE, register, counter);
    assembler.land(assembler.jumpForward(CONDITIONS.notEqual), top);
  }
}
