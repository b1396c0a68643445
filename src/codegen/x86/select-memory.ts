// Instruction selection for vector loads and stores: whole, broadcast, partial and strided.
import { NONE, memory, shifted, type Memory } from '../machine/operands.js';
import { ADDRESSED, VECTOR_FILE, type Emit } from '../machine/program.js';
import { ZEROING, type VectorOpcode } from './assembler.js';
import { PIECE_LOADS, PIECE_STORES, VECTOR } from './opcodes.js';
import type { X86Writer } from './writer.js';

/** The lanes in 128 bits. */
const QUAD = 4;

/** Loads up to four lanes. */
function loadQuad(w: X86Writer, address: Memory, count: number, stride: number): number {
  const { assembler } = w;
  const together = stride !== 4 ? 1 : count === 3 ? 2 : count;
  const quad = w.newValue(VECTOR_FILE);
  const load: Emit = (register, operands) => assembler.vector(PIECE_LOADS.get(together)!, register, 0, operands[0]);
  w.add(quad, [ADDRESSED], 0, 0, load, address);
  for (let lane = together; lane < count; lane++) {
    const insert: Emit = (register, operands) =>
      assembler.vector(VECTOR.vinsertps, register, operands[0] as number, operands[1], lane << 4);
    w.add(quad, [quad, ADDRESSED], 0, 0, insert, shifted(address, lane * stride));
  }
  return quad;
}

/** Gathers and AVX2's masked moves are slower than this on AMD's processors. */
function loadInPieces(w: X86Writer, target: number, address: Memory, count: number, stride: number): void {
  const whole = loadQuad(w, address, Math.min(count, QUAD), stride);
  for (let lane = QUAD; lane < count; lane += QUAD) {
    const quad = loadQuad(w, shifted(address, lane * stride), Math.min(count - lane, QUAD), stride);
    w.add(whole, [whole, quad], 0, 0, (register, operands) =>
      w.assembler.vector(VECTOR.vinsertf128, register, operands[0] as number, operands[1], lane / QUAD),
    );
  }
  w.copy(target, whole);
}

export function selectLoad(w: X86Writer, target: number, address: Memory, count: number, stride: number): void {
  const { assembler } = w;
  const using =
    (opcode: VectorOpcode): Emit =>
    (register, operands) =>
      assembler.vector(opcode, register, 0, operands[0]);
  if (stride === 0 && w.isAvx512) {
    w.addFoldableLoad(target, memory(address.base, address.offset, address.index, true), (register, operands) =>
      assembler.vector(VECTOR.vbroadcastss, register, 0, shifted(operands[0] as Memory, 0)),
    );
  } else if (stride === 0) w.add(target, [ADDRESSED], 0, 0, using(VECTOR.vbroadcastss), address);
  else if (stride !== 4) loadInPieces(w, target, address, count, stride);
  else if (count === w.lanes) w.addFoldableLoad(target, address, using(VECTOR.vmovups));
  else if (PIECE_LOADS.has(count)) w.add(target, [ADDRESSED], 0, 0, using(PIECE_LOADS.get(count)!), address);
  else if (w.isAvx512) {
    const mask = w.mask(2 ** count - 1);
    const load: Emit = (register, operands) =>
      assembler.vector(VECTOR.vmovups, register, 0, operands[0], NONE, mask() | ZEROING);
    w.add(target, [ADDRESSED], 0, 0, load, address);
  } else loadInPieces(w, target, address, count, stride);
}

/** Part of a vector goes in pieces: a masked store takes AMD's processors several times as long. */
export function selectStore(w: X86Writer, value: number, address: Memory, count: number): void {
  const { assembler } = w;
  const store = (opcode: VectorOpcode, to: Memory, immediate = NONE): void => {
    const emit: Emit = (_, operands) => assembler.vector(opcode, operands[0] as number, 0, operands[1], immediate);
    w.add(NONE, [value, ADDRESSED], 0, 0, emit, to);
  };
  if (count === w.lanes) store(VECTOR.vmovupsStore, address);
  else if (PIECE_STORES.has(count)) store(PIECE_STORES.get(count)!, address);
  else if (count === 3) {
    store(PIECE_STORES.get(2)!, address);
    store(VECTOR.vextractps, shifted(address, 8), 2);
  } else {
    const [lower, extract] = count > 2 * QUAD ? [2 * QUAD, VECTOR.vextractf64x4] : [QUAD, VECTOR.vextractf128];
    store(PIECE_STORES.get(lower)!, address);
    const upper = w.add(w.newValue(VECTOR_FILE), [value], 0, 0, (register, operands) =>
      assembler.vector(extract, operands[0] as number, 0, register, 1),
    );
    selectStore(w, upper, shifted(address, 4 * lower), count - lower);
  }
}
