// What the two checkpoint formats have in common.
import type { DType } from '../../core/dtype.js';
import { formatShape, sameShape, type Shape } from '../../core/shape.js';
import { dataLoss, invalidArgument } from '../../core/status.js';
import type { Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { TensorShapeProto } from '../../proto/generated/messages.js';
import { shapeFromProto } from '../../proto/tensor-proto.js';
import { boundSlice, intersect, shapeOfSlice, wholeSlice, type Slice, type SliceSpec } from './slices.js';

export interface StoredPiece {
  readonly slice: Slice;
  /** As `Storage.read`. */
  read(room?: Float32Array): Tensor;
}

/** A tensor in a checkpoint: one piece, or several where it was partitioned. */
export interface StoredTensor {
  /** A `DataType` number, so that one that we lack spoils only its own tensor. */
  readonly dataType: number;
  readonly shape: Shape;
  readonly pieces: StoredPiece[];
  /** As `Storage.readInPieces`, for all of it. */
  readInPieces?(room: Float32Array): Task<boolean>;
}

/** A tensor to be written: all of `name`, or the part of it that `part` gives. */
export interface SavedTensor {
  readonly name: string;
  readonly tensor: Tensor;
  readonly part?: SliceSpec;
}

export function storedShape(proto: TensorShapeProto | undefined, name: string, path: string): Shape {
  const shape = shapeFromProto(proto);
  if (!shape || shape.includes(-1)) throw dataLoss(`${path} is damaged: '${name}' has no definite shape`);
  return shape;
}

export interface SavedGroup {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly pieces: { readonly tensor: Tensor; readonly slice: Slice }[];
}

/** Gathers the parts of each tensor, and checks that they fit together. */
export function groupByName(saved: readonly SavedTensor[]): Map<string, SavedGroup> {
  const groups = new Map<string, SavedGroup>();
  for (const { name, tensor, part } of saved) {
    const { shape, slice } = part ?? { shape: tensor.shape, slice: wholeSlice(tensor.shape) };
    if (!name || name.startsWith('\0')) throw invalidArgument(`${JSON.stringify(name)} cannot name a saved tensor`);
    if (!sameShape(shapeOfSlice({ shape, slice }), tensor.shape))
      throw invalidArgument(`the slice of '${name}' does not have its tensor's shape, ${formatShape(tensor.shape)}`);
    const group = groups.get(name) ?? { dtype: tensor.dtype, shape, pieces: [] };
    if (group.dtype !== tensor.dtype || !sameShape(group.shape, shape))
      throw invalidArgument(`the slices of '${name}' differ in their dtype or full shape`);
    const bound = boundSlice({ shape, slice });
    if (group.pieces.some((piece) => !part || intersect(bound, boundSlice({ shape, slice: piece.slice }))))
      throw invalidArgument(`'${name}' is saved twice`);
    group.pieces.push({ tensor, slice });
    groups.set(name, group);
  }
  return groups;
}
