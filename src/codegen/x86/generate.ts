// Turns a kernel into a System V function: `int kernel(void *entry, void *args, long tile, long thread)`, which gives 1
// unless an index failed.
import type { KernelCode } from '../ir.js';
import { emitBody } from '../machine/emit.js';
import { memory } from '../machine/operands.js';
import { Assembler, CONDITIONS, RAX, RBP, RBX, RSP } from './assembler.js';
import { DIGIT, INT, RET, VECTOR, VZEROUPPER } from './opcodes.js';
import { selectInstructions } from './select.js';
import { X86Writer } from './writer.js';

const CALLEE_SAVED = [RBX, RBP, 12, 13, 14, 15];
const SAVED_STACK_POINTER = memory(RSP, 0);
const SAVED_MXCSR = memory(RSP, 8);
/** Round to nearest and raise nothing; and take subnormal operands and results as zero. */
const [MXCSR, FLUSHING_MXCSR] = [0x1f80, 0x9fc0];

/** Gives the position of the frame's size, which is not known yet. */
function emitPrologue(assembler: Assembler, { keepsSubnormals }: KernelCode): number {
  for (const register of CALLEE_SAVED) assembler.withRegister(INT.push, register);
  assembler.int(INT.load, RAX, RSP);
  assembler.int(INT.immediate, DIGIT.sub, RSP, 4);
  const frameSize = assembler.length;
  assembler.word(0);
  assembler.intWithImmediate(INT.immediate, DIGIT.and, RSP, -64);
  assembler.int(INT.store, RAX, SAVED_STACK_POINTER);
  assembler.vex(VECTOR.mxcsr, DIGIT.save, 0, SAVED_MXCSR);
  assembler.vex(VECTOR.mxcsr, DIGIT.load, 0, assembler.constant([keepsSubnormals ? MXCSR : FLUSHING_MXCSR]));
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
  const writer = new X86Writer(assembler, code.registerCount);
  selectInstructions(writer, code.body);
  const frameSize = emitPrologue(assembler, code);
  for (const [bits, register] of writer.masks) writer.loadMask(register, bits);
  assembler.setWord(frameSize, emitBody(writer, code));
  emitEpilogue(assembler, writer.failures);
  return assembler.finish();
}
