// Instruction selection for vector loads and stores. Nothing here is masked, so a partial vector goes in pieces.
import type { InstructionOf } from '../ir.js';
import { NONE, memoryOf, shifted, type Memory } from '../machine/operands.js';
import { ADDRESSED, type Emit } from '../machine/program.js';
import { ACCESS, LANE, type Access } from './opcodes.js';
import type { ArmWriter } from './writer.js';

/** By the number of lanes. */
const LOADS: Record<number, Access> = { 1: ACCESS.ldrS, 2: ACCESS.ldrD, 4: ACCESS.ldrQ };
const STORES: Record<number, Access> = { 1: ACCESS.strS, 2: ACCESS.strD, 4: ACCESS.strQ };

/** How many of `count` adjacent lanes one instruction can move. */
const firstPiece = (count: number): number => (count === 3 ? 2 : count);

function selectBroadcast(w: ArmWriter, target: number, address: Memory): void {
  const broadcast: Emit = (register, operands) => w.assembler.accessLane(LANE.ld1r, register, operands[0] as Memory);
  if (w.scalarFactors.has(target)) w.load(ACCESS.ldrS, target, address);
  else w.add(target, [ADDRESSED], 0, 0, broadcast, address);
}

export function selectLoad(w: ArmWriter, { target: { id }, address, count, stride }: InstructionOf<'load'>): void {
  const from = memoryOf(address);
  if (stride === 0) return selectBroadcast(w, id, from);
  const together = stride === 4 ? firstPiece(count) : 1;
  w.load(LOADS[together], id, from);
  for (let lane = together; lane < count; lane++) {
    const insert: Emit = (register, operands) =>
      w.assembler.accessLane(LANE.ld1, register, operands[1] as Memory, lane);
    w.add(id, [id, ADDRESSED], 0, 1, insert, shifted(from, lane * stride));
  }
}

export function selectStore(w: ArmWriter, { a, address, count }: InstructionOf<'store'>): void {
  const together = firstPiece(count);
  const store: Emit = (_, operands) => {
    const [register, to] = operands as [number, Memory];
    w.assembler.access(STORES[together], register, to);
    if (together < count) w.assembler.accessLane(LANE.st1, register, shifted(to, 4 * together), together);
  };
  w.add(NONE, [a.id, ADDRESSED], 0, 0, store, memoryOf(address));
}
