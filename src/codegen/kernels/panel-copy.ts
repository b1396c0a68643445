// Copies matrices into panels, with one kernel for all sizes. Generating one for each would take longer than the copying.
import { range } from '../../core/shape.js';
import { MAX_TILES } from '../backend.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target } from '../ir.js';
import { ELEMENT_BYTES } from './loops.js';
import { coalesced, type Nest } from './nest.js';
import type { Routine } from './routine.js';

/** A tile reads so many rows side by side. */
const LEAST_ROWS_IN_TILE = 16;

/** The arguments. Those that end in `STEP` are in bytes. */
const [SOURCE, TARGET, MATRICES, SOURCE_STEP, TARGET_STEP, ROWS, ROWS_IN_TILE, ROW_STEP, PANELS, PANEL_STEP] =
  range(10);

/** After the whole panels there may be one of `lastLanes`. */
function copyingKernel(target: Target, lastLanes: number): KernelCode {
  const b = new Builder(target);
  const [vectorBytes, rowStep] = [target.lanes * ELEMENT_BYTES, b.argument(ROW_STEP)];
  const firstRow = b.int('multiply', b.tile, b.argument(ROWS_IN_TILE));
  const rows = b.int('min', b.argument(ROWS_IN_TILE), b.int('subtract', b.argument(ROWS), firstRow));
  function copyPanel(source: IntRegister, panel: IntRegister, lanes: number): void {
    const [from, to] = [b.setInt(source), b.setInt(panel)];
    b.repeat(rows, () => {
      b.store(at(to), b.load(at(from), lanes), lanes);
      b.advance(from, rowStep);
      b.advance(to, vectorBytes);
    });
  }
  const matrix = b.int('add', b.argument(SOURCE), b.int('multiply', firstRow, rowStep));
  const panels = b.int('add', b.argument(TARGET), b.int('multiply', firstRow, vectorBytes));
  b.repeat(b.argument(MATRICES), () => {
    const [source, panel] = [b.setInt(matrix), b.setInt(panels)];
    b.repeat(b.argument(PANELS), () => {
      copyPanel(source, panel, target.lanes);
      b.advance(source, vectorBytes);
      b.advance(panel, b.argument(PANEL_STEP));
    });
    if (lastLanes) copyPanel(source, panel, lastLanes);
    b.advance(matrix, b.argument(SOURCE_STEP));
    b.advance(panels, b.argument(TARGET_STEP));
  });
  return b.finish();
}

/** What does the work of a packing's `copy`, if that reads some matrices whose rows each lie in one piece. */
export function panelCopyOf(copy: Nest, { lanes }: Target): Routine | undefined {
  const columns = copy.axes.at(-1)!;
  const outer = coalesced({ ...copy, axes: copy.axes.slice(0, -1) }).axes;
  const [rows, matrices = { size: 1, strides: [0, 0] }] = outer.toReversed();
  const isForwards = outer.every(({ strides }) => strides[0] > 0);
  if (outer.length > 2 || !isForwards || rows?.strides[1] !== lanes || columns.strides[0] !== 1) return undefined;
  const [rowsInTile, lastLanes] = [
    Math.max(LEAST_ROWS_IN_TILE, Math.ceil(rows.size / MAX_TILES)),
    columns.size % lanes,
  ];
  return {
    name: `panel copy ${lastLanes}`,
    write: (target) => copyingKernel(target, lastLanes),
    args: [
      ...[matrices.size, ...matrices.strides.map((stride) => stride * ELEMENT_BYTES)],
      ...[rows.size, rowsInTile, rows.strides[0] * ELEMENT_BYTES],
      ...[Math.floor(columns.size / lanes), columns.strides[1] * lanes * ELEMENT_BYTES],
    ],
    tiles: Math.ceil(rows.size / rowsInTile),
  };
}
