// Saving and restoring.
import type { DType } from '../../core/dtype.js';
import { formatShape, mergeShapes, withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { stringsOf } from '../../core/values.js';
import { CheckpointReader } from '../../formats/checkpoint/reader.js';
import { parseSliceSpec, shapeOfSlice } from '../../formats/checkpoint/slices.js';
import type { SavedTensor } from '../../formats/checkpoint/stored.js';
import { writeV1 } from '../../formats/checkpoint/v1.js';
import { indexPath } from '../../formats/checkpoint/v2-reader.js';
import { mergeV2, writeV2 } from '../../formats/checkpoint/v2-writer.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import type { FileSystem } from '../../platform/file-system.js';
import { folderOf } from '../../platform/paths.js';

export interface Loan {
  readonly prefix: string;
  readonly reader: CheckpointReader;
  /** Whether tensors are read only on first use. The lender then keeps `reader` open for as long as that may happen. */
  readonly defer: boolean;
}

const lent = new WeakMap<FileSystem, Loan>();

/** While `run` runs, the restore ops that use `files` take the checkpoint from a reader that is open already. */
export function lendCheckpoint(files: FileSystem, loan: Loan, run: () => void): void {
  lent.set(files, loan);
  try {
    run();
  } finally {
    lent.delete(files);
  }
}

const collected = new WeakMap<FileSystem, SavedTensor[]>();

/** What the save ops that use `files` would write while `run` runs. They write nothing. */
export function collectSaves(files: FileSystem, run: () => void): SavedTensor[] {
  const saved: SavedTensor[] = [];
  collected.set(files, saved);
  try {
    run();
    return saved;
  } finally {
    collected.delete(files);
  }
}

function textsOf(tensor: Tensor, count: number, what: string): string[] {
  if (tensor.size !== count)
    throw invalidArgument(`${what} must hold ${count} strings, but has shape ${formatShape(tensor.shape)}`);
  return stringsOf(tensor).map(decodeText);
}

function restore(files: FileSystem, [path, names, slices]: readonly Tensor[], dtypes: readonly DType[]): Tensor[] {
  const [prefix] = textsOf(path, 1, 'the file name');
  const keys = textsOf(names, dtypes.length, 'tensor_names');
  const parts = slices ? textsOf(slices, dtypes.length, 'shape_and_slices').map(parseSliceSpec) : [];
  const take = (reader: CheckpointReader, defer: boolean): Tensor[] =>
    keys.map((key, i) => {
      const tensor = reader.deferred(key, parts[i]);
      if (tensor.dtype !== dtypes[i])
        throw invalidArgument(`'${key}' is ${tensor.dtype} in ${prefix}, not ${dtypes[i]}`);
      return defer ? tensor : Tensor.wrap(tensor.dtype, tensor.shape, tensor.elements);
    });

  const loan = lent.get(files);
  if (loan?.prefix === prefix) return take(loan.reader, loan.defer);
  const reader = new CheckpointReader(files, prefix);
  try {
    return take(reader, false);
  } finally {
    reader.close();
  }
}

function restoredShapes(slices: ShapeInput, count: number): PartialShape[] {
  if (!slices.value) return new Array<PartialShape>(count).fill(null);
  const parts = textsOf(slices.value, count, 'shape_and_slices').map(parseSliceSpec);
  return parts.map((part) => (part ? shapeOfSlice(part) : null));
}

function requireScalars(inputs: readonly ShapeInput[]): void {
  inputs.forEach(({ shape }, i) => withRank(shape, 0, `input ${i}`));
}

/** A file name, then `listCount` lists that each have an entry for every tensor. */
function checkLists(inputs: readonly ShapeInput[], listCount: number, tensorCount: number): [] {
  requireScalars(inputs.slice(0, 1));
  for (const { shape } of inputs.slice(1, 1 + listCount))
    mergeShapes(shape, [tensorCount], 'the shapes of the list of names or slices and of the list of tensors');
  return [];
}

implementOp('RestoreV2', {
  shape({ inputs, attrs: { dtypes } }) {
    checkLists(inputs, 2, dtypes.length);
    return restoredShapes(inputs[2], dtypes.length);
  },
  kernel: ({ environment, attrs }, inputs) => restore(environment.files, inputs, attrs.dtypes),
});

implementOp(['Restore', 'RestoreSlice'], {
  shape({ inputs }) {
    requireScalars(inputs);
    return inputs[2] ? restoredShapes(inputs[2], 1) : [null];
  },
  kernel: ({ environment, attrs }, inputs) => restore(environment.files, inputs, [attrs.dt]),
});

function implementSave(
  name: 'Save' | 'SaveSlices' | 'SaveV2',
  listCount: 1 | 2,
  write: (files: FileSystem, path: string, saved: readonly SavedTensor[]) => void,
): void {
  implementOp(name, {
    shape: ({ inputs }) => checkLists(inputs, listCount, inputs.length - listCount - 1),
    kernel({ environment }, inputs) {
      const tensors = inputs.slice(1 + listCount);
      const names = textsOf(inputs[1], tensors.length, 'tensor_names');
      const parts = listCount === 2 ? textsOf(inputs[2], tensors.length, 'shape_and_slices').map(parseSliceSpec) : [];
      const saved = tensors.map((tensor, i) => ({ name: names[i], tensor, part: parts[i] }));
      const collection = collected.get(environment.files);
      if (collection) saved.forEach((item) => collection.push(item));
      else write(environment.files, textsOf(inputs[0], 1, 'the file name')[0], saved);
      return [];
    },
  });
}

implementSave('Save', 1, writeV1);
implementSave('SaveSlices', 2, writeV1);
implementSave('SaveV2', 2, writeV2);

implementOp('MergeV2Checkpoints', {
  shape({ inputs: [sources, destination] }) {
    withRank(sources.shape, 1, 'checkpoint_prefixes');
    withRank(destination.shape, 0, 'destination_prefix');
    return [];
  },
  kernel({ environment: { files }, attrs }, [prefixes, destination]) {
    if (collected.has(files)) return [];
    withRank(prefixes.shape, 1, 'checkpoint_prefixes');
    const [prefix] = textsOf(destination, 1, 'destination_prefix');
    const named = stringsOf(prefixes).map(decodeText);
    const isThere = named.map((source) => files.exists(indexPath(source)));
    const sources = named.filter((_, i) => isThere[i]);
    const missing = named.find((_, i) => !isThere[i]);
    if (missing !== undefined && !attrs.allow_missing_files) throw invalidArgument(`${indexPath(missing)} is missing`);
    if (!sources.length) throw invalidArgument('there is no checkpoint to merge');
    mergeV2(files, sources, prefix);
    if (!attrs.delete_old_dirs) return [];
    for (const folder of new Set(sources.map(folderOf))) if (!files.list(folder).length) files.remove(folder);
    return [];
  },
});
