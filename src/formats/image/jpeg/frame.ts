// The parts of a JPEG image (ITU-T T.81) that reading and writing share.
import { allocateElements } from '../../../core/elements.js';
import { invalidArgument, type StatusError } from '../../../core/status.js';

export const Marker = {
  BASELINE: 0xc0,
  EXTENDED: 0xc1,
  PROGRESSIVE: 0xc2,
  HUFFMAN_TABLES: 0xc4,
  RESTART: 0xd0,
  START: 0xd8,
  END: 0xd9,
  SCAN: 0xda,
  QUANTIZERS: 0xdb,
  RESTART_INTERVAL: 0xdd,
  JFIF: 0xe0,
  XMP: 0xe1,
  ADOBE: 0xee,
} as const;

export const MAX_SIDE = 65500;

/** Where each coefficient of the coded order lies in its block. The spare entries catch runs that overshoot. */
export const ZIGZAG = new Uint8Array(80).fill(63);
for (let diagonal = 0, next = 0; diagonal < 15; diagonal++) {
  for (let i = Math.max(0, diagonal - 7); i <= Math.min(diagonal, 7); i++)
    ZIGZAG[next++] = diagonal % 2 ? 8 * i + diagonal - i : 8 * (diagonal - i) + i;
}

export interface Sampling {
  readonly id: number;
  /** Its blocks across and down one unit of an interleaved scan. */
  readonly across: number;
  readonly down: number;
  /** The number of its quantization table. */
  readonly table: number;
}

export interface Component extends Sampling {
  /** The blocks that hold part of the picture. */
  readonly columns: number;
  readonly rows: number;
  /** The blocks in a row of `coefficients`, which is padded to whole units. */
  readonly stride: number;
  /** 64 for each block, row by row. */
  readonly coefficients: Int16Array;
}

export interface FrameHeader {
  readonly height: number;
  readonly width: number;
  readonly isProgressive: boolean;
  readonly samplings: readonly Sampling[];
}

export interface Frame extends FrameHeader {
  readonly components: readonly Component[];
  /** The greatest sampling factors. */
  readonly across: number;
  readonly down: number;
  readonly unitColumns: number;
  readonly unitRows: number;
}

/** One pass over some components: coefficients `first` to `last`, without their `shift` lowest bits. */
export interface Scan {
  readonly components: readonly Component[];
  readonly first: number;
  readonly last: number;
  readonly shift: number;
  /** It adds one bit to what earlier scans gave. */
  readonly isRefinement: boolean;
}

export const damaged = (problem: string): StatusError => invalidArgument(`the JPEG image is damaged: ${problem}`);

export function allocateFrame(header: FrameHeader): Frame {
  const { height, width, samplings } = header;
  const across = Math.max(...samplings.map((sampling) => sampling.across));
  const down = Math.max(...samplings.map((sampling) => sampling.down));
  const [unitColumns, unitRows] = [Math.ceil(width / (8 * across)), Math.ceil(height / (8 * down))];
  const components = samplings.map((sampling) => ({
    ...sampling,
    columns: Math.ceil((width * sampling.across) / (8 * across)),
    rows: Math.ceil((height * sampling.down) / (8 * down)),
    stride: unitColumns * sampling.across,
    coefficients: allocateElements('int16', 64 * unitColumns * sampling.across * unitRows * sampling.down),
  }));
  return { ...header, components, across, down, unitColumns, unitRows };
}

/** One block of each unit of a scan. In the unit at `row` and `column`, it starts at `offsetOf`. */
export interface UnitBlock {
  /** Its component's position in the scan. */
  readonly index: number;
  readonly coefficients: Int16Array;
  readonly start: number;
  readonly rowStep: number;
  readonly columnStep: number;
}

export const offsetOf = (block: UnitBlock, row: number, column: number): number =>
  block.start + row * block.rowStep + column * block.columnStep;

/** The order in which a scan visits blocks. A scan of one component takes them singly, and skips the padding. */
export function unitsOf(frame: Frame, { components }: Scan): { rows: number; columns: number; blocks: UnitBlock[] } {
  const isSingle = components.length === 1;
  const blocks = components.flatMap((component, index) => {
    const { coefficients, stride } = component;
    const { across, down } = isSingle ? { across: 1, down: 1 } : component;
    return Array.from({ length: across * down }, (_, i) => ({
      index,
      coefficients,
      start: 64 * (Math.floor(i / across) * stride + (i % across)),
      rowStep: 64 * down * stride,
      columnStep: 64 * across,
    }));
  });
  const { rows, columns } = isSingle ? components[0] : { rows: frame.unitRows, columns: frame.unitColumns };
  return { rows, columns, blocks };
}
