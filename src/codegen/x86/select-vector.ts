// Instruction selection for vector arithmetic. Only the last operand of an instruction can be in memory.
import type { BinaryOp, InstructionOf, UnaryOp } from '../ir.js';
import { NONE } from '../machine/operands.js';
import { VECTOR_FILE } from '../machine/program.js';
import type { VectorOpcode } from './assembler.js';
import { DIGIT, VECTOR } from './opcodes.js';
import { SCRATCH_MASK, type X86Writer } from './writer.js';

interface Form {
  readonly opcode: VectorOpcode;
  readonly immediate: number;
  /** Where the operands can change places: the immediate to use then. */
  readonly swapped: number | undefined;
  readonly givesMask: boolean;
  /** An operand in memory may be one word for every lane, which an instruction on doubles would read otherwise. */
  readonly needsRegisters?: boolean;
}

const ordered = (opcode: VectorOpcode, immediate = NONE): Form => ({
  opcode,
  immediate,
  swapped: undefined,
  givesMask: false,
});
const commutative = (opcode: VectorOpcode): Form => ({ ...ordered(opcode), swapped: NONE });
const onDoubles = (opcode: VectorOpcode): Form => ({ ...ordered(opcode), needsRegisters: true });
const comparison = (opcode: VectorOpcode, immediate: number, swapped?: number): Form => ({
  opcode,
  immediate,
  swapped,
  givesMask: true,
});

const UNARY: Record<Exclude<UnaryOp, 'move'>, Form> = {
  sqrt: ordered(VECTOR.vsqrtps),
  roundToEven: ordered(VECTOR.vroundps, 8),
  floor: ordered(VECTOR.vroundps, 9),
  ceil: ordered(VECTOR.vroundps, 10),
  floatToInt: ordered(VECTOR.vcvttps2dq),
  intToFloat: ordered(VECTOR.vcvtdq2ps),
  widen: onDoubles(VECTOR.vcvtps2pd),
  narrow: onDoubles(VECTOR.vcvtpd2ps),
  sqrtDouble: onDoubles(VECTOR.vsqrtpd),
};

const BINARY: Record<BinaryOp, Form> = {
  add: commutative(VECTOR.vaddps),
  subtract: ordered(VECTOR.vsubps),
  multiply: commutative(VECTOR.vmulps),
  divide: ordered(VECTOR.vdivps),
  min: ordered(VECTOR.vminps),
  max: ordered(VECTOR.vmaxps),
  equal: comparison(VECTOR.vcmpps, 0x00, 0x00),
  less: comparison(VECTOR.vcmpps, 0x11, 0x1e),
  lessOrEqual: comparison(VECTOR.vcmpps, 0x12, 0x1d),
  and: commutative(VECTOR.vandps),
  or: commutative(VECTOR.vorps),
  xor: commutative(VECTOR.vxorps),
  addInt: commutative(VECTOR.vpaddd),
  subtractInt: ordered(VECTOR.vpsubd),
  multiplyInt: commutative(VECTOR.vpmulld),
  minInt: commutative(VECTOR.vpminsd),
  maxInt: commutative(VECTOR.vpmaxsd),
  equalInt: comparison(VECTOR.vpcmpeqd, NONE, NONE),
  lessInt: comparison(VECTOR.vpcmpgtd, NONE),
  addDouble: onDoubles(VECTOR.vaddpd),
  subtractDouble: onDoubles(VECTOR.vsubpd),
  multiplyDouble: onDoubles(VECTOR.vmulpd),
  divideDouble: onDoubles(VECTOR.vdivpd),
};

/** The truth tables of the three operands of vpternlogd. */
const [FIRST, SECOND, LAST] = [0xf0, 0xcc, 0xaa];

function binary(w: X86Writer, form: Form, target: number, a: number, b: number): void {
  const inMemory = form.needsRegisters ? 0 : form.swapped === undefined ? 2 : 3;
  w.add(target, [a, b], inMemory, 0, (register, operands) => {
    const last = typeof operands[0] === 'number' ? 1 : 0;
    const viaMask = form.givesMask && w.isAvx512;
    const immediate = last ? form.immediate : form.swapped;
    w.assembler.vector(
      form.opcode,
      viaMask ? SCRATCH_MASK : register,
      operands[1 - last] as number,
      operands[last],
      immediate,
    );
    if (viaMask) w.assembler.vector(VECTOR.vpmovm2d, register, 0, SCRATCH_MASK);
  });
}

export function selectBinary(w: X86Writer, { kind, target, a, b }: InstructionOf<'binary'>): void {
  if (kind === 'lessInt') binary(w, BINARY[kind], target.id, b.id, a.id);
  else binary(w, BINARY[kind], target.id, a.id, b.id);
}

export function selectUnary(w: X86Writer, { kind, target, a }: InstructionOf<'unary'>): void {
  if (kind === 'move') w.copy(target.id, a.id);
  else {
    const { opcode, immediate, needsRegisters } = UNARY[kind];
    w.add(target.id, [a.id], needsRegisters ? 0 : 1, 0, (register, operands) =>
      w.assembler.vector(opcode, register, 0, operands[0], immediate),
    );
  }
}

/** Of the two operands that are not overwritten, the one that goes last. */
function lastOfThree(operands: readonly unknown[], tied: number): number {
  const next = (tied + 1) % 3;
  return typeof operands[next] === 'number' ? (tied + 2) % 3 : next;
}

export function selectMultiplyAdd(w: X86Writer, { target, a, b, c }: InstructionOf<'multiplyAdd'>): void {
  w.add(target.id, [a.id, b.id, c.id], 7, 7, (register, operands, tied) => {
    const last = lastOfThree(operands, tied);
    const opcode = tied === 2 ? VECTOR.vfmadd231ps : last === 2 ? VECTOR.vfmadd213ps : VECTOR.vfmadd132ps;
    w.assembler.vector(opcode, register, operands[3 - tied - last] as number, operands[last]);
  });
}

export function selectSelect(w: X86Writer, { target, a, b, c }: InstructionOf<'select'>): void {
  const sources = [a.id, b.id, c.id];
  if (w.isAvx512)
    w.add(target.id, sources, 7, 7, (register, operands, tied) => {
      const last = lastOfThree(operands, tied);
      const table = (source: number): number => (source === tied ? FIRST : source === last ? LAST : SECOND);
      const choice = (table(0) & table(1)) | (~table(0) & table(2));
      w.assembler.vector(VECTOR.vpternlogd, register, operands[3 - tied - last] as number, operands[last], choice);
    });
  else
    w.add(target.id, sources, 2, 0, (register, operands) =>
      w.assembler.vector(VECTOR.vblendvps, register, operands[2] as number, operands[1], (operands[0] as number) << 4),
    );
}

export function selectShift(w: X86Writer, { target, a, bits }: InstructionOf<'shift'>): void {
  w.add(target.id, [a.id], 0, 0, (register, operands) =>
    w.assembler.vector(VECTOR.shift, bits < 0 ? DIGIT.vpsrad : DIGIT.vpslld, register, operands[0], Math.abs(bits)),
  );
}

export function selectFirstLane(w: X86Writer, { target, a }: InstructionOf<'firstLane'>): void {
  w.add(w.markInt(target), [a.id], 0, 0, (register, operands) =>
    w.assembler.vector(VECTOR.vextractps, operands[0] as number, 0, register, 0),
  );
}

export function selectExchange(w: X86Writer, { target, a, b, distance, half }: InstructionOf<'exchange'>): void {
  const { assembler } = w;
  const isLow = half === 'low';
  const halves = isLow ? 0x44 : 0xee;
  // Half of one operand's lanes stay where they are, and half of the other's move into the gaps.
  const [staying, moving] = isLow ? [a.id, b.id] : [b.id, a.id];
  const duplicate = isLow ? VECTOR.vmovsldup : VECTOR.vmovshdup;
  if (distance === 2) binary(w, ordered(VECTOR.vshufps, halves), target.id, a.id, b.id);
  else if (distance === 8) binary(w, ordered(VECTOR.vshuff32x4, halves), target.id, a.id, b.id);
  else if (w.isAvx512) {
    const gaps = distance === 1 ? 0xaaaa : 0xf0f0;
    const mask = w.mask(isLow ? gaps : gaps ^ 0xffff);
    w.add(target.id, [staying, moving], 0, 1, (register, operands) => {
      const source = operands[1] as number;
      if (distance === 1) assembler.vector(duplicate, register, 0, source, NONE, mask());
      else assembler.vector(VECTOR.vshuff32x4, register, source, source, isLow ? 0xa0 : 0xf5, mask());
    });
  } else if (distance === 4) binary(w, ordered(VECTOR.vperm2f128, isLow ? 0x20 : 0x31), target.id, a.id, b.id);
  else {
    const moved = w.add(w.newValue(VECTOR_FILE), [moving], 1, 0, (register, operands) =>
      assembler.vector(duplicate, register, 0, operands[0]),
    );
    binary(w, ordered(VECTOR.vblendps, isLow ? 0xaa : 0x55), target.id, staying, moved);
  }
}
