// Instruction selection for control flow and integers.
import type { Comparison, Instruction } from '../ir.js';
import { NONE, memory, memoryOf, type Memory } from '../machine/operands.js';
import { ADDRESSED, INT_FILE } from '../machine/program.js';
import { CONDITIONS } from './assembler.js';
import { DIGIT, INT } from './opcodes.js';
import { selectLoad, selectStore } from './select-memory.js';
import { selectBinary, selectExchange, selectMultiplyAdd, selectSelect } from './select-vector.js';
import { selectFirstLane, selectShift, selectUnary } from './select-vector.js';
import type { X86Writer } from './writer.js';

const OPPOSITES: Record<Comparison, number> = {
  less: CONDITIONS.greaterOrEqual,
  greaterOrEqual: CONDITIONS.less,
  equal: CONDITIONS.notEqual,
  notEqual: CONDITIONS.equal,
};

function fromAddress(w: X86Writer, opcode: number, target: number, address: Memory): number {
  return w.add(
    target,
    [ADDRESSED],
    0,
    0,
    (register, operands) => w.assembler.int(opcode, register, operands[0]),
    address,
  );
}

function multiply(w: X86Writer, target: number, a: number, b: number): number {
  return w.add(target, [a, b], 3, 3, (register, operands, tied) =>
    w.assembler.int(INT.imul, register, operands[1 - tied]),
  );
}

function multiplyByImmediate(w: X86Writer, target: number, a: number, b: number): number {
  return w.add(target, [a], 1, 0, (register, operands) =>
    w.assembler.intWithImmediate(INT.imulImmediate, register, operands[0], b),
  );
}

function subtract(w: X86Writer, target: number, a: number, b: number): number {
  return w.add(target, [a, b], 2, 1, (register, operands) => w.assembler.int(INT.sub, register, operands[1]));
}

/** Multiplies by the rounded-up reciprocal, which is exact for dividends to 2^31, and fits 64 bits. */
function divide(w: X86Writer, target: number, a: number, divisor: number): number {
  let shift = 32 - Math.clz32(divisor - 1);
  let scaled = a;
  if (divisor & (divisor - 1)) {
    shift += 31;
    const reciprocal = Number((1n << BigInt(shift)) / BigInt(divisor)) + 1;
    scaled = multiply(w, w.newValue(INT_FILE), a, w.intValue(reciprocal));
  }
  return w.add(target, [scaled], 0, 1, (register) => {
    w.assembler.int(INT.shift, DIGIT.shr, register, 1);
    w.assembler.byte(shift);
  });
}

function selectInt(w: X86Writer, instruction: Instruction & { op: 'int' }): number {
  const [target, a, b] = [w.markInt(instruction.target), instruction.a.id, instruction.b];
  const isImmediate = typeof b === 'number';
  switch (instruction.kind) {
    case 'add':
      return fromAddress(w, INT.lea, target, isImmediate ? memory(a, b) : memory(a, 0, b.id));
    case 'subtract':
      if (isImmediate && b > -(2 ** 31)) return fromAddress(w, INT.lea, target, memory(a, -b | 0));
      return subtract(w, target, a, w.intValue(b));
    case 'multiply':
      return isImmediate ? multiplyByImmediate(w, target, a, b) : multiply(w, target, a, b.id);
    case 'divide':
      return divide(w, target, a, b as number);
    case 'remainder': {
      const quotient = divide(w, w.newValue(INT_FILE), a, b as number);
      return subtract(w, target, a, multiplyByImmediate(w, quotient, quotient, b as number));
    }
    case 'min':
      return w.add(target, [a, w.intValue(b)], 3, 3, (register, operands, tied) => {
        w.assembler.int(INT.cmp, register, operands[1 - tied]);
        w.assembler.int(INT.cmovg, register, operands[1 - tied]);
      });
  }
}

function selectLoadIndex(w: X86Writer, { target, address, limit }: Instruction & { op: 'loadIndex' }): void {
  const { assembler } = w;
  fromAddress(w, INT.movsxd, w.markInt(target), memoryOf(address));
  w.add(NONE, [target.id], 0, 0, (_, operands) => {
    // Unsigned, so that a negative index fails too.
    assembler.intWithImmediate(INT.immediate, DIGIT.cmp, operands[0], limit);
    w.failures.push(assembler.jumpForward(CONDITIONS.aboveOrEqual));
  });
}

function selectBranch(w: X86Writer, { a, b, comparison, ...arms }: Instruction & { op: 'branch' }): void {
  const { assembler } = w;
  if (typeof b === 'number')
    w.add(NONE, [a.id], 1, 0, (_, operands) => assembler.intWithImmediate(INT.immediate, DIGIT.cmp, operands[0], b));
  else w.add(NONE, [a.id, b.id], 2, 0, (_, operands) => assembler.int(INT.cmp, operands[0] as number, operands[1]));
  w.branch(
    OPPOSITES[comparison],
    () => selectInstructions(w, arms.then),
    () => selectInstructions(w, arms.otherwise),
  );
}

function selectPrefetch(w: X86Writer, address: Memory): void {
  w.add(
    NONE,
    [ADDRESSED],
    0,
    0,
    (_, operands) => w.assembler.int(INT.prefetch, DIGIT.prefetcht1, operands[0]),
    address,
  );
}

function selectInstruction(w: X86Writer, instruction: Instruction): unknown {
  switch (instruction.op) {
    case 'multiplyAdd':
      return selectMultiplyAdd(w, instruction);
    case 'binary':
      return selectBinary(w, instruction);
    case 'load':
      return selectLoad(w, instruction.target.id, memoryOf(instruction.address), instruction.count, instruction.stride);
    case 'store':
      return selectStore(w, instruction.a.id, memoryOf(instruction.address), instruction.count);
    case 'unary':
      return selectUnary(w, instruction);
    case 'select':
      return selectSelect(w, instruction);
    case 'shift':
      return selectShift(w, instruction);
    case 'exchange':
      return selectExchange(w, instruction);
    case 'constant':
      return (w.constants[instruction.target.id] = instruction.words);
    case 'setInt':
      return w.setInt(w.markInt(instruction.target), instruction.a);
    case 'int':
      return selectInt(w, instruction);
    case 'loadInt':
      return fromAddress(w, INT.movsxd, w.markInt(instruction.target), memoryOf(instruction.address));
    case 'loadAddress':
      return fromAddress(w, INT.load, w.markInt(instruction.target), memoryOf(instruction.address));
    case 'loadIndex':
      return selectLoadIndex(w, instruction);
    case 'firstLane':
      return selectFirstLane(w, instruction);
    case 'prefetch':
      return selectPrefetch(w, memoryOf(instruction.address));
    case 'repeat':
      return w.repeat(instruction.count, () => selectInstructions(w, instruction.body));
    case 'branch':
      return selectBranch(w, instruction);
  }
}

export function selectInstructions(w: X86Writer, instructions: readonly Instruction[]): void {
  for (let i = 0; i < instructions.length; i++) selectInstruction(w, instructions[i]);
}
