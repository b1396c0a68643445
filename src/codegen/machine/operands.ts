// What an instruction works on, whatever the processor.
import { resourceExhausted } from '../../core/status.js';
import type { Address } from '../ir.js';

export const NONE = -1;

export interface Memory {
  readonly base: number;
  readonly index: number;
  readonly offset: number;
  /** One word stands for every lane. */
  readonly broadcast: boolean;
}

/** A register's number, or memory. */
export type Operand = number | Memory;

export const memory = (base: number, offset = 0, index = NONE, broadcast = false): Memory => ({
  base,
  index,
  offset,
  broadcast,
});

export const memoryOf = ({ base, offset, index }: Address): Memory => memory(base.id, offset, index ? index.id : NONE);

export const shifted = ({ base, offset, index }: Memory, by: number): Memory => memory(base, offset + by, index);

export function checkOffset(offset: number): void {
  if (offset !== (offset | 0)) throw resourceExhausted(`A kernel cannot reach ${offset} bytes from an address`);
}
