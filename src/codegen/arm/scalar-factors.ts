// A multiply-add can take a factor from one lane, which a plain load fills. A broadcast would need its address worked
// out first, since `ld1r` takes no offset.
import type { Instruction, Register } from '../ir.js';

const flatten = (block: readonly Instruction[]): Instruction[] =>
  block.flatMap((instruction) => {
    if (instruction.op === 'repeat') return flatten(instruction.body);
    return instruction.op === 'branch' ? flatten([...instruction.then, ...instruction.otherwise]) : instruction;
  });

const isBroadcast = (instruction: Instruction): instruction is Instruction & { op: 'load' } =>
  instruction.op === 'load' && instruction.stride === 0;

/** The registers that only broadcasts write, and that are only factors of multiply-adds. None has two of them. */
export function findScalarFactors(body: readonly Instruction[]): Set<number> {
  const instructions = flatten(body);
  const factors = new Set(instructions.filter(isBroadcast).map(({ target }) => target.id));
  for (const instruction of instructions) {
    if (instruction.op === 'multiplyAdd') {
      factors.delete(instruction.target.id);
      factors.delete(instruction.c.id);
      if (factors.has(instruction.a.id)) factors.delete(instruction.b.id);
    } else if (!isBroadcast(instruction))
      for (const field of Object.values(instruction) as (Register | undefined)[])
        if (field?.kind === 'vector') factors.delete(field.id);
  }
  return factors;
}
