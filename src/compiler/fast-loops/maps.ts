// Lays a broadcast of float64 tensors out as the rows of a fast loop.
import { DOUBLE_MAPS, mapKernel, mostMappedColumns } from '../../codegen/fast-loops/maps.js';
import { DOUBLE_BYTES, pieceOf } from '../../codegen/fast-loops/pieces.js';
import { allocateToOverwrite } from '../../core/fast-loops.js';
import { dimensionsOf, layoutsIn } from '../../core/movement.js';
import { broadcastShapes, sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { MOST_SLOTS, WORK, type LoopRunner } from './runner.js';

/** With fewer elements, JavaScript has finished before a foreign call is set up. */
const LEAST_MAPPED = 1024;
/** One long run is cut into rows of this width, for the threads to share. */
const CUT_WIDTH = 512;

/** The caller has checked that all inputs are float64. */
export function mapDoubles(runner: LoopRunner, op: string, inputs: readonly Tensor[]): Tensor | undefined {
  const map = DOUBLE_MAPS[op];
  if (!map || inputs.reduce((most, { size }) => most * size, map.cost) < LEAST_MAPPED) return undefined;
  const shapes = inputs.map((input) => input.shape);
  const shape = shapes.reduce((a, b) => broadcastShapes(a, b));
  const size = sizeOf(shape);
  if (size * map.cost < LEAST_MAPPED || size >= MOST_SLOTS) return undefined;
  const [inner, outer, ...further] = dimensionsOf(shape, layoutsIn(shape, [shape, ...shapes])).reverse();
  if (further.length) return undefined;

  const width = outer ? inner.size : Math.min(size, CUT_WIDTH);
  const piece = pieceOf(width, mostMappedColumns(runner.target));
  const isRepeated = inner.steps.slice(1).map((step) => !step);
  const kernel = runner.kernel(`${op} ${isRepeated.join()} ${piece}`, size * map.cost * WORK.element, (target) =>
    mapKernel(target, map, isRepeated, piece),
  );
  if (!kernel) return undefined;
  const result = allocateToOverwrite('float64', shape);
  const rows = Math.ceil(size / width);
  const [spacing, last] = outer ? [1, rows - 1] : [width, size - width];
  const steps = (outer ?? inner).steps.map((step) => step * DOUBLE_BYTES);
  const inTile = runner.inTile(rows, size * map.cost * DOUBLE_BYTES, 1);
  const sizes = [...steps, width * DOUBLE_BYTES, rows, spacing, last, inTile];
  runner.run(kernel, [result, ...inputs].map(floatsOf), [], sizes, Math.ceil(rows / inTile));
  return result;
}
