// Instruction selection for vector arithmetic.
import type { BinaryOp, InstructionOf, UnaryOp } from '../ir.js';
import { VECTOR_FILE } from '../machine/program.js';
import { UNARY, VECTOR } from './opcodes.js';
import type { ArmWriter } from './writer.js';

type Select = (w: ArmWriter, target: number, ...sources: number[]) => number;

const INT_MIN = 1 << 31;
const TWO_TO_THE_31 = 0x4f000000;

const direct =
  (opcode: number): Select =>
  (w, target, ...sources) =>
    w.compute(opcode, target, ...sources);
const swapped =
  (opcode: number): Select =>
  (w, target, a, b) =>
    w.compute(opcode, target, b, a);

const isGreater = (w: ArmWriter, a: number, b: number): number =>
  w.compute(VECTOR.fcmgt, w.newValue(VECTOR_FILE), a, b);

/** `mask ? b : c`. There is an instruction to overwrite each of the three. */
export function choose(w: ArmWriter, target: number, mask: number, b: number, c: number): number {
  return w.add(target, [mask, b, c], 0, 7, (register, operands, tied) => {
    const [masks, ifTrue, ifFalse] = operands as number[];
    if (tied === 0) w.assembler.emit(VECTOR.bsl, register, ifTrue, ifFalse);
    else if (tied === 1) w.assembler.emit(VECTOR.bif, register, ifFalse, masks);
    else w.assembler.emit(VECTOR.bit, register, ifTrue, masks);
  });
}

export const UNARY_OPS: Record<UnaryOp, Select> = {
  move: (w, target, a) => w.copy(target, a),
  sqrt: direct(UNARY.fsqrt),
  floor: direct(UNARY.frintm),
  ceil: direct(UNARY.frintp),
  roundToEven: direct(UNARY.frintn),
  // By itself `fcvtzs` turns NaN into 0, and what is too large into 2^31 - 1.
  floatToInt(w, target, a) {
    const fits = isGreater(w, w.splat(TWO_TO_THE_31), a);
    return choose(w, target, fits, w.compute(UNARY.fcvtzs, w.newValue(VECTOR_FILE), a), w.splat(INT_MIN));
  },
  intToFloat: direct(UNARY.scvtf),
  widen: direct(UNARY.fcvtl),
  narrow: direct(UNARY.fcvtn),
  sqrtDouble: direct(UNARY.fsqrtDoubles),
};

export const BINARY_OPS: Record<BinaryOp, Select> = {
  add: direct(VECTOR.fadd),
  subtract: direct(VECTOR.fsub),
  multiply: direct(VECTOR.fmul),
  divide: direct(VECTOR.fdiv),
  // `fmin` keeps a NaN from either side and `fminnm` from neither, where the IR keeps the second operand.
  min: (w, target, a, b) => choose(w, target, isGreater(w, b, a), a, b),
  max: (w, target, a, b) => choose(w, target, isGreater(w, a, b), a, b),
  equal: direct(VECTOR.fcmeq),
  less: swapped(VECTOR.fcmgt),
  lessOrEqual: swapped(VECTOR.fcmge),
  and: direct(VECTOR.and),
  or: direct(VECTOR.orr),
  xor: direct(VECTOR.eor),
  addInt: direct(VECTOR.add),
  subtractInt: direct(VECTOR.sub),
  multiplyInt: direct(VECTOR.mul),
  minInt: direct(VECTOR.smin),
  maxInt: direct(VECTOR.smax),
  equalInt: direct(VECTOR.cmeq),
  lessInt: swapped(VECTOR.cmgt),
  addDouble: direct(VECTOR.faddDoubles),
  subtractDouble: direct(VECTOR.fsubDoubles),
  multiplyDouble: direct(VECTOR.fmulDoubles),
  divideDouble: direct(VECTOR.fdivDoubles),
};

export function selectMultiplyAdd(w: ArmWriter, { target, a, b, c }: InstructionOf<'multiplyAdd'>): void {
  const [first, second] = w.scalarFactors.has(a.id) ? [b.id, a.id] : [a.id, b.id];
  const opcode = w.scalarFactors.has(second) ? VECTOR.fmlaByLane : VECTOR.fmla;
  w.add(target.id, [c.id, first, second], 0, 1, (register, operands) =>
    w.assembler.emit(opcode, register, operands[1] as number, operands[2] as number),
  );
}

export function selectExchange(w: ArmWriter, { target, a, b, distance, half }: InstructionOf<'exchange'>): void {
  const [low, high] = distance === 1 ? [VECTOR.trn1, VECTOR.trn2] : [VECTOR.trn1Pairs, VECTOR.trn2Pairs];
  w.compute(half === 'low' ? low : high, target.id, a.id, b.id);
}
