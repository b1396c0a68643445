// Instruction selection for control flow and integers.
import type { Comparison, Instruction, InstructionOf, IntOp, IntOperand } from '../ir.js';
import { NONE, memoryOf, type Memory } from '../machine/operands.js';
import { ADDRESSED, INT_FILE, type Emit } from '../machine/program.js';
import { IMMEDIATE_LIMIT, ZERO } from './assembler.js';
import { ACCESS, CONDITIONS, FMOV_TO_INT, IMMEDIATE, INT, PLDL2KEEP, shiftBy } from './opcodes.js';
import { selectLoad, selectStore } from './select-memory.js';
import { BINARY_OPS, UNARY_OPS, choose, selectExchange, selectMultiplyAdd } from './select-vector.js';
import type { ArmWriter } from './writer.js';

function addImmediate(w: ArmWriter, target: number, a: number, b: number): number {
  return w.add(target, [a], 0, 0, (register, operands) => w.assembler.addImmediate(register, operands[0] as number, b));
}

const INT_OPS: Record<IntOp, (w: ArmWriter, target: number, a: number, b: IntOperand) => number> = {
  add: (w, target, a, b) =>
    typeof b === 'number' ? addImmediate(w, target, a, b) : w.compute(INT.add, target, a, b.id),
  subtract: (w, target, a, b) =>
    typeof b === 'number' ? addImmediate(w, target, a, -b) : w.compute(INT.sub, target, a, b.id),
  multiply: (w, target, a, b) => w.compute(INT.mul, target, a, w.intValue(b)),
  divide: (w, target, a, b) => w.compute(INT.udiv, target, a, w.intValue(b)),
  remainder(w, target, a, b) {
    const divisor = w.intValue(b);
    const quotient = w.compute(INT.udiv, w.newValue(INT_FILE), a, divisor);
    return w.compute(INT.sub, target, a, w.compute(INT.mul, quotient, quotient, divisor));
  },
  min: (w, target, a, b) =>
    w.add(target, [a, w.intValue(b)], 0, 0, (register, operands) => {
      const [first, second] = operands as number[];
      w.assembler.emit(INT.subs, ZERO, first, second);
      w.assembler.emit(INT.cselIfLess, register, first, second);
    }),
};

/** Sets the flags. */
function compare(w: ArmWriter, a: number, b: IntOperand): void {
  const { assembler } = w;
  if (typeof b === 'number' && b >= 0 && b < IMMEDIATE_LIMIT)
    w.add(NONE, [a], 0, 0, (_, operands) => assembler.immediate(IMMEDIATE.subs, ZERO, operands[0] as number, b));
  else
    w.add(NONE, [a, w.intValue(b)], 0, 0, (_, operands) =>
      assembler.emit(INT.subs, ZERO, operands[0] as number, operands[1] as number),
    );
}

const opposite = (comparison: Comparison): number => CONDITIONS[comparison] ^ 1;

type Selector<I> = (w: ArmWriter, instruction: I) => unknown;

const SELECTORS: { [Op in Instruction['op']]: Selector<InstructionOf<Op>> } = {
  setInt: (w, { target, a }) => w.setInt(w.markInt(target), a),
  int: (w, { kind, target, a, b }) => INT_OPS[kind](w, w.markInt(target), a.id, b),
  loadInt: (w, { target, address }) => w.load(ACCESS.ldrsw, w.markInt(target), memoryOf(address)),
  loadAddress: (w, { target, address }) => w.load(ACCESS.ldrX, w.markInt(target), memoryOf(address)),
  loadIndex(w, { target, address, limit }) {
    compare(w, w.load(ACCESS.ldrsw, w.markInt(target), memoryOf(address)), limit);
    // Unsigned, so that a negative index fails too.
    w.add(NONE, [], 0, 0, () => w.failures.push(w.assembler.jumpForward(CONDITIONS.aboveOrEqual)));
  },
  firstLane: (w, { target, a }) => w.compute(FMOV_TO_INT, w.markInt(target), a.id),
  repeat: (w, { count, body }) => w.repeat(count, () => selectInstructions(w, body)),
  branch(w, { a, comparison, b, then, otherwise }) {
    compare(w, a.id, b);
    w.branch(
      opposite(comparison),
      () => selectInstructions(w, then),
      () => selectInstructions(w, otherwise),
    );
  },
  constant: (w, { target, words }) => (w.constants[target.id] = words),
  load: selectLoad,
  store: selectStore,
  prefetch(w, { address }) {
    const prefetch: Emit = (_, operands) => w.assembler.access(ACCESS.prfm, PLDL2KEEP, operands[0] as Memory);
    w.add(NONE, [ADDRESSED], 0, 0, prefetch, memoryOf(address));
  },
  unary: (w, { kind, target, a }) => UNARY_OPS[kind](w, target.id, a.id),
  binary: (w, { kind, target, a, b }) => BINARY_OPS[kind](w, target.id, a.id, b.id),
  multiplyAdd: selectMultiplyAdd,
  select: (w, { target, a, b, c }) => choose(w, target.id, a.id, b.id, c.id),
  shift: (w, { target, a, bits }) => w.compute(shiftBy(bits), target.id, a.id),
  exchange: selectExchange,
};

export function selectInstructions(w: ArmWriter, instructions: readonly Instruction[]): void {
  for (const instruction of instructions) (SELECTORS[instruction.op] as Selector<Instruction>)(w, instruction);
}
