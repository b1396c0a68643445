// Shows that the bands of a chain do not touch each other's memory, so that they can run in any order.
//
// Band b touches what band 0 does, `shift` elements further on for each b. Counted modulo `shift` times the number of
// bands, all that band 0 touches must lie in one window no wider than `shift`. Then no two bands meet.
import { reachOf, type Access } from '../../../codegen/kernels/bands.js';

/** How the passes of a chain use one buffer. */
export interface Territory {
  /** Zero where bands may meet. */
  readonly shift: number;
  readonly low: number;
  readonly high: number;
  readonly isWritten: boolean;
  readonly isRead: boolean;
  /** Whether more than one slot touches it. */
  readonly isShared: boolean;
}

export function territoryOf(access: Access, base: number, shift: number, count: number): Territory {
  const period = shift * count;
  const [least, most] = reachOf(access, period);
  const starts = access.offsets.map((offset) => (base + offset) % period);
  const [low, high] = [Math.min(...starts) + least, Math.max(...starts) + most];
  const isApart = shift > 0 && !access.isLookedUp && low >= 0 && high < period && high - low < shift;
  return { shift: isApart ? shift : 0, low, high, isWritten: access.isWrite, isRead: !access.isWrite, isShared: false };
}

export function unionOf(a: Territory, b: Territory): Territory {
  const [low, high] = [Math.min(a.low, b.low), Math.max(a.high, b.high)];
  const shift = a.shift === b.shift && high - low < a.shift ? a.shift : 0;
  return { shift, low, high, isWritten: a.isWritten || b.isWritten, isRead: a.isRead || b.isRead, isShared: true };
}

export const isContested = ({ shift, isWritten, isShared }: Territory): boolean => isWritten && isShared && !shift;
