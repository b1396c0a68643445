// A V1 checkpoint: tables that hold a list of their slices, then each slice as a TensorProto.
import { slotsOf } from '../../core/dtype.js';
import { checkedSize, sameShape } from '../../core/shape.js';
import { dataLoss, locate, unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { FileSystem, OpenFile } from '../../platform/file-system.js';
import { createMessage, decodeMessage, encodeMessage } from '../../proto/codec.js';
import type { SavedSliceMeta, SavedTensorSlices, TensorProto } from '../../proto/generated/messages.js';
import { dtypeFromProto, dtypeToProto, shapeToProto, tensorFromProto, valueFieldOf } from '../../proto/tensor-proto.js';
import { shapeOfSlice, sliceFromProto, sliceKey, sliceToProto, type SliceSpec } from './slices.js';
import { groupByName, storedShape, type SavedTensor, type StoredTensor } from './stored.js';
import { encodeTable, Table, type TableEntry } from './table.js';

function record(table: Table, key: string): SavedTensorSlices | undefined {
  const bytes = table.get(key);
  return bytes && decodeMessage('SavedTensorSlices', bytes, 'DATA_LOSS');
}

function readSlice(table: Table, { name, type }: SavedSliceMeta, spec: SliceSpec): Tensor {
  const data = record(table, sliceKey(name, spec.slice))?.data?.data ?? createMessage('TensorProto');
  const [dtype, shape] = [dtypeFromProto(type), shapeOfSlice(spec)];
  if (data[valueFieldOf(dtype)].length !== checkedSize(shape) * slotsOf(dtype)) throw dataLoss('values are missing');
  return tensorFromProto({ ...data, dtype: type, tensorShape: shapeToProto(shape) });
}

export function readV1(paths: readonly string[], open: (path: string) => OpenFile): Map<string, StoredTensor> {
  const tensors = new Map<string, StoredTensor>();
  for (const path of paths) {
    const table = new Table(open(path), path);
    const listed = table.get('');
    let contents: SavedTensorSlices | undefined;
    try {
      contents = listed && decodeMessage('SavedTensorSlices', listed, 'DATA_LOSS');
    } catch (error) {
      throw locate(error, path);
    }
    if (!contents?.meta) throw dataLoss(`${path} is not a checkpoint: it has no list of tensors`);
    for (const meta of contents.meta.tensor) {
      const shape = storedShape(meta.shape, meta.name, path);
      const stored = tensors.get(meta.name) ?? { dataType: meta.type, shape, pieces: [] };
      if (stored.dataType !== meta.type || !sameShape(stored.shape, shape))
        throw dataLoss(`${path} disagrees with another shard about the dtype or shape of '${meta.name}'`);
      for (const slice of meta.slice.map(sliceFromProto)) {
        const read = (): Tensor => {
          try {
            return readSlice(table, meta, { shape, slice });
          } catch (error) {
            throw locate(error, `'${meta.name}' in ${path}`);
          }
        };
        stored.pieces.push({ slice, read });
      }
      tensors.set(meta.name, stored);
    }
  }
  return tensors;
}

function listValues({ dtype, elements }: Tensor): TensorProto {
  if (dtype === 'resource' || dtype === 'variant')
    throw unimplemented(`a ${dtype} tensor cannot be written to a checkpoint`);
  const values = Array.from<unknown>(elements);
  return { ...createMessage('TensorProto'), [valueFieldOf(dtype)]: dtype === 'bool' ? values.map(Boolean) : values };
}

export function writeV1(files: FileSystem, path: string, saved: readonly SavedTensor[]): void {
  const groups = [...groupByName(saved)];
  const tensor = groups.map(([name, { dtype, shape, pieces }]) => ({
    name,
    type: dtypeToProto(dtype),
    shape: shapeToProto(shape),
    slice: pieces.map(({ slice }) => sliceToProto(slice)),
  }));
  const rows = groups.flatMap(([name, { pieces }]) =>
    pieces.map(({ slice, tensor }): TableEntry => {
      const data = { name, slice: sliceToProto(slice), data: listValues(tensor) };
      return [sliceKey(name, slice), encodeMessage('SavedTensorSlices', { data })];
    }),
  );
  const contents = encodeMessage('SavedTensorSlices', { meta: { tensor, versions: { producer: 1 } } });
  files.writeFile(path, encodeTable([['', contents], ...rows]));
}
