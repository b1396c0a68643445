// What the ops that parse examples share: the features that they ask for, and the order of their outputs.
import type { DType } from '../../core/dtype.js';
import { addDims, formatShape, withRank, type PartialShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { DenseColumn, fillColumns, ListColumn, SequenceColumn, type Examples } from './columns.js';

export type Keys = readonly Uint8Array[];

/** The types and shapes that attrs give. */
export interface Layout {
  /** It is the context of a SequenceExample, which TensorFlow treats a little differently. */
  readonly isContext?: boolean;
  readonly sparseCount: number;
  readonly sparseTypes: readonly DType[];
  readonly denseCount?: number;
  readonly denseTypes: readonly DType[];
  readonly denseShapes: readonly PartialShape[];
  readonly raggedTypes?: readonly DType[];
  readonly splitTypes?: readonly DType[];
}

function checkCount(count: number, expected: number, what: string): void {
  if (count !== expected) throw invalidArgument(`expected ${expected} ${what}, but there are ${count}`);
}

/** Gives the dense shapes, in which only the first `openDims` dimensions may be unknown. */
function checkLayout(layout: Layout, openDims: number): Shape[] {
  const { denseTypes, denseShapes, raggedTypes = [], splitTypes = [] } = layout;
  checkCount(layout.sparseTypes.length, layout.sparseCount, 'sparse types');
  checkCount(denseTypes.length, layout.denseCount ?? denseTypes.length, 'dense types');
  checkCount(denseShapes.length, denseTypes.length, 'dense shapes');
  checkCount(splitTypes.length, raggedTypes.length, 'types of ragged splits');
  return denseShapes.map((shape) => {
    if (!shape || shape.includes(-1, openDims))
      throw invalidArgument(`a dense feature cannot have shape ${formatShape(shape)}`);
    return shape;
  });
}

function checkKeys(layout: Layout, [sparse, dense, ragged = []]: readonly Keys[]): void {
  checkCount(sparse.length, layout.sparseCount, 'sparse keys');
  checkCount(dense.length, layout.denseTypes.length, 'dense keys');
  checkCount(ragged.length, layout.raggedTypes?.length ?? 0, 'ragged keys');
}

/** Outputs come part by part: the indices of every feature, then the values of every feature, and so on. */
const byPart = <T>(features: readonly (readonly T[])[]): T[] =>
  (features.at(0) ?? []).flatMap((_, part) => features.map((parts) => parts[part]));

/** The shape of the serialized examples, which is the batch. */
export function batchOf<S extends PartialShape>(shape: S): S {
  if (shape && shape.length > 1) withRank(shape, 1, 'a batch of serialized examples');
  return shape;
}

function sparseShapes(batch: PartialShape, rank: number): PartialShape[] {
  const dims = batch ? batch.length + rank : -1;
  return [[-1, dims], [-1], [dims]];
}

const splitsShape = (batch: PartialShape): PartialShape => batch && batch.map((size) => addDims(size, 1));

export function featureShapes(layout: Layout, batch: PartialShape): PartialShape[] {
  return [
    ...byPart(layout.sparseTypes.map(() => sparseShapes(batch, 1))),
    ...checkLayout(layout, 1).map((shape) => batch && [...batch, ...shape]),
    ...byPart(
      (layout.raggedTypes ?? []).map(() => [[-1], layout.isContext || batch?.length ? splitsShape(batch) : [-1]]),
    ),
  ];
}

/** `keys` are the sparse, dense and ragged ones. */
export function parseFeatures(
  examples: Examples,
  layout: Layout,
  keys: readonly Keys[],
  defaults: readonly Tensor[],
): Tensor[] {
  const [shapes, batch] = [checkLayout(layout, 1), batchOf(examples.serialized.shape)];
  checkKeys(layout, keys);
  const sparse = layout.sparseTypes.map((dtype, i) => new ListColumn(keys[0][i], dtype));
  const dense = shapes.map((shape, i) => new DenseColumn(keys[1][i], shape, defaults[i], !layout.isContext));
  const ragged = (layout.raggedTypes ?? []).map((dtype, i) => new ListColumn(keys[2][i], dtype));
  // One example has no rows to split, so its splits are only a placeholder.
  const unusedSplits = batch.length ? undefined : layout.isContext ? [] : [0];
  fillColumns(examples, 'features', [...sparse, ...dense, ...ragged]);
  return [
    ...byPart(sparse.map((column) => column.sparse(batch))),
    ...dense.map((column) => column.dense(batch)),
    ...byPart(ragged.map((column, i) => column.ragged(layout.splitTypes![i], unusedSplits))),
  ];
}

export function featureListShapes(layout: Layout, batch: PartialShape): PartialShape[] {
  return [
    ...byPart(layout.sparseTypes.map(() => sparseShapes(batch, 2))),
    ...byPart(checkLayout(layout, 0).map((shape) => [batch && [...batch, -1, ...shape], batch])),
    ...byPart((layout.raggedTypes ?? []).map(() => [[-1], splitsShape(batch), [-1]])),
  ];
}

/** `mayBeMissing` says of each dense feature list whether an example may lack it. */
export function parseFeatureLists(
  examples: Examples,
  layout: Layout,
  keys: readonly Keys[],
  mayBeMissing: readonly boolean[],
): Tensor[] {
  const [shapes, batch] = [checkLayout(layout, 0), batchOf(examples.serialized.shape)];
  checkKeys(layout, keys);
  checkCount(mayBeMissing.length, shapes.length, 'flags for missing feature lists');
  const sparse = layout.sparseTypes.map((dtype, i) => new SequenceColumn(keys[0][i], dtype));
  const dense = layout.denseTypes.map((dtype, i) => new SequenceColumn(keys[1][i], dtype, shapes[i], !mayBeMissing[i]));
  const ragged = (layout.raggedTypes ?? []).map((dtype, i) => new SequenceColumn(keys[2][i], dtype));
  fillColumns(examples, 'featureLists', [...sparse, ...dense, ...ragged]);
  return [
    ...byPart(sparse.map((column) => column.sparse(batch))),
    ...byPart(dense.map((column) => column.dense(batch))),
    ...byPart(ragged.map((column, i) => column.ragged(batch, layout.splitTypes![i]))),
  ];
}
