// Turns a kernel into a System V function: `int kernel(void *entry, void *args, long tile, long thread)`, which gives 1
// unless an index failed.
import { resourceExhausted } from '../../core/status.js';
import type { KernelCode } from '../ir.js';
import { Allocator } from './allocator.js';
import { Assembler, CONDITIONS, RAX, RBP, RBX, RCX, RDX, RSI, RSP, memory } from './assembler.js';
import { Liveness } from './liveness.js';
import { DIGIT, INT, RET, VECTOR, VZEROUPPER } from './opcodes.js';
import { ProgramWriter } from './program-writer.js';
import { Registers } from './registers.js';
import { selectInstructions } from './select.js';

const PARAMETER_REGISTERS = [RSI, RDX, RCX];
const CALLEE_SAVED = [RBX, RBP, 12, 13, 14, 15];
const SAVED_STACK_POINTER = memory(RSP, 0);
const SAVED_MXCSR = memory(RSP, 8);
const FIRST_SLOT = 16;
/** Round to nearest, raise nothing, and take subnormal operands and results as zero. */
const KERNEL_MXCSR = 0x9fc0;
/** Half of the stack that koffi gives a call. */
const MAX_FRAME_BYTES = 1 << 19;

/** Gives the position of the frame's size, which is not known yet. */
function emitPrologue(assembler: Assembler): number {
  for (const register of CALLEE_SAVED) assembler.withRegister(INT.push, register);
  assembler.int(INT.load, RAX, RSP);
  assembler.int(INT.immediate, DIGIT.sub, RSP, 4);
  const frameSize = assembler.length;
  assembler.word(0);
  assembler.intWithImmediate(INT.immediate, DIGIT.and, RSP, -64);
  assembler.int(INT.store, RAX, SAVED_STACK_POINTER);
  assembler.vex(VECTOR.mxcsr, DIGIT.save, 0, SAVED_MXCSR);
  assembler.vex(VECTOR.mxcsr, DIGIT.load, 0, assembler.constant([KERNEL_MXCSR]));
  return frameSize;
}

function emitEpilogue(assembler: Assembler, failures: readonly number[]): void {
  assembler.setInt(RAX, 1);
  const exit = assembler.length;
  assembler.vex(VECTOR.mxcsr, DIGIT.load, 0, SAVED_MXCSR);
  assembler.bytes(...VZEROUPPER);
  assembler.int(INT.load, RSP, SAVED_STACK_POINTER);
  for (const register of CALLEE_SAVED.toReversed()) assembler.withRegister(INT.pop, register);
  assembler.byte(RET);
  if (failures.length === 0) return;
  for (const jump of failures) assembler.land(jump);
  assembler.setInt(RAX, 0);
  assembler.land(assembler.jumpForward(CONDITIONS.always), exit);
}

export function generateMachineCode(code: KernelCode, lanes: number): Uint8Array {
  const assembler = new Assembler(lanes === 16 ? 64 : 32);
  const writer = new ProgramWriter(assembler, code.registerCount);
  selectInstructions(writer, code.body);
  const program = writer.finish();
  const parameters = [code.args, code.tile, code.thread].map((register) => writer.markInt(register));
  const liveness = new Liveness(program, parameters);
  const registers = new Registers(assembler, program, liveness, FIRST_SLOT);
  parameters.forEach((value, i) => registers.assign(PARAMETER_REGISTERS[i], value, 1));
  registers.keepOnly(liveness.liveAtStart);

  const frameSize = emitPrologue(assembler);
  for (const [bits, register] of writer.masks) writer.loadMask(register, bits);
  new Allocator(assembler, program, liveness, registers).emit(program.body);
  emitEpilogue(assembler, writer.failures);
  if (registers.frameBytes > MAX_FRAME_BYTES)
    throw resourceExhausted(`A kernel needs ${registers.frameBytes} bytes of stack, and may have ${MAX_FRAME_BYTES}`);
  assembler.setWord(frameSize, registers.frameBytes);
  return assembler.finish();
}
