// Plans the fast loop of the plain matrix product, and checks all that it may reach.
import { DOUBLE_BYTES, pieceOf } from '../../codegen/fast-loops/pieces.js';
import { MOST_ROWS, mostProductColumns, productKernel } from '../../codegen/fast-loops/products.js';
import type { Doubles, Product } from '../../core/fast-loops.js';
import { internal } from '../../core/status.js';
import { MOST_SLOTS, staysInside, WORK, type LoopRunner } from './runner.js';

/** With fewer, JavaScript has finished before a foreign call is set up. */
const LEAST_TERMS = 8192;
const LEAST_ROWS_TO_PACK = 16;

function holdsMatrix({ values, offset, rowStride, columnStride }: Doubles, rows: number, columns: number): boolean {
  const dimensions = [
    { size: rows, steps: [rowStride] },
    { size: columns, steps: [columnStride] },
  ];
  return staysInside(values, offset, dimensions, 0);
}

export function productFor(runner: LoopRunner, allRows: number, depth: number, columns: number): Product | undefined {
  const { target, threads } = runner;
  const terms = allRows * depth * columns;
  if (terms < LEAST_TERMS || columns < 2 || Math.max(allRows, columns * DOUBLE_BYTES) >= MOST_SLOTS) return undefined;
  const height = allRows < MOST_ROWS ? 1 : MOST_ROWS;
  const piece = pieceOf(columns, mostProductColumns(target, height));
  const panelBytes = depth * piece * DOUBLE_BYTES;
  // Rows that lie a power of two apart crowd each other out of the caches, which matters if they are read often.
  const packs = allRows >= LEAST_ROWS_TO_PACK && columns > piece && panelBytes <= target.l2Bytes;
  const kernel = runner.kernel(`product ${height} ${piece} ${packs}`, terms * WORK.term, () =>
    productKernel(target, { height, piece, packs }),
  );
  if (!kernel) return undefined;
  return (sums, left, right, rows) => {
    const fits = holdsMatrix(left, rows, depth) && holdsMatrix(right, depth, columns) && right.columnStride === 1;
    if (!fits || rows < height || sums.length < rows * columns) throw internal('a product would leave its arrays');
    const [blocks, pieces] = [Math.ceil(rows / height), Math.ceil(columns / piece)];
    // Every thread reads all of the factor that is not shared out.
    const sharesRows = rows > columns || pieces < threads;
    const shared = sharesRows ? blocks : pieces;
    const inTile = runner.inTile(shared, Math.max(rows, MOST_ROWS) * depth * columns, 1);
    const shares = sharesRows ? [inTile, inTile, 0, pieces] : [0, blocks, inTile, inTile];
    const steps = [columns, left.rowStride, left.columnStride, right.rowStride].map((step) => step * DOUBLE_BYTES);
    runner.run(
      kernel,
      [sums, left.values, right.values, packs ? runner.scratch(threads * panelBytes) : sums],
      [0, left.offset, right.offset],
      [...steps, rows, depth, ...shares],
      Math.ceil(shared / inTile),
    );
  };
}
