// What register allocation needs of a processor. Registers go by the numbers that instructions give them.
import { NONE, type Memory, type Operand } from './operands.js';

/** As the condition of a jump. */
export const ALWAYS = NONE;

export interface Jumps {
  /** The present position. It may be set back over a jump that turned out to be needless. */
  length: number;
  /** Gives what `land` needs to aim the jump, which is the position after it. */
  jumpForward(condition: number): number;
  land(jump: number, position?: number): void;
  /** Pads to a multiple of so many bytes. */
  align(boundary: number): void;
}

/** Only the two methods for loops may change the flags. */
export interface Machine {
  readonly assembler: Jumps;
  readonly vectorBytes: number;
  /** For each file, the registers that values may have. */
  readonly registers: readonly (readonly number[])[];
  /** Where a kernel is given `args`, `tile` and `thread`. */
  readonly parameterRegisters: readonly number[];
  readonly stackPointer: number;
  /** The bytes at the stack pointer that the prologue keeps for itself. */
  readonly firstSlot: number;
  constant(words: readonly number[]): Memory;
  setInt(register: number, value: number): void;
  setZero(vector: number): void;
  copy(file: number, register: number, source: Operand): void;
  store(file: number, register: number, home: Memory): void;
  /** Jumps forward unless the counter is above zero. */
  skipLoop(counter: Operand): number;
  /** Takes one off the counter, and goes back to `top` unless that leaves zero. */
  closeLoop(counter: Operand, top: number): void;
}
