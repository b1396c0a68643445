// Writing a SavedModel's folder, and what a loaded model puts into it.
import { recordOf } from '../core/records.js';
import { locate } from '../core/status.js';
import { fromStrings } from '../core/values.js';
import { checkOptions } from '../core/options.js';
import type { CheckpointReader } from '../formats/checkpoint/reader.js';
import type { SavedTensor } from '../formats/checkpoint/stored.js';
import { writeV2 } from '../formats/checkpoint/v2-writer.js';
import { isText } from '../formats/message-file.js';
import { collectSaves } from '../ops/io/checkpoints.js';
import { disk } from '../platform/disk.js';
import type { FileSystem } from '../platform/file-system.js';
import { joinPath } from '../platform/paths.js';
import { diskPathOf } from '../platform/place.js';
import { replaceFolder } from '../platform/replace-folder.js';
import type { Session } from '../session/session.js';
import { COMPANION_NAMES, type Companions } from './companions.js';
import { checkpointPrefixOf, type ModelSource } from './source.js';
import { variableNodesOf, variableOf } from './variables.js';

export interface SaveOptions {
  /** Replaces the model in a folder that is not empty. Files that are no part of a SavedModel stay. */
  readonly overwrite?: boolean;
}

export const OBJECT_GRAPH_KEY = '_CHECKPOINTABLE_OBJECT_GRAPH';

/** No fingerprint is written: the old one would give the new weights the identity of the old. */
const MODEL_ENTRIES = ['saved_model.pb', 'saved_model.pbtxt', 'variables', 'fingerprint.pb', ...COMPANION_NAMES];

export interface ModelContent {
  /** A `SavedModel` message, binary or text. */
  readonly bytes: Uint8Array;
  readonly tensors: readonly SavedTensor[];
  readonly companions?: Companions;
}

export function writeModel(place: string | URL, options: SaveOptions, contentOf: () => ModelContent): void {
  checkOptions('save', options, { overwrite: 'boolean' });
  replaceFolder(diskPathOf(place), {
    overwrite: options.overwrite ?? false,
    replaces: MODEL_ENTRIES,
    write(path) {
      const { bytes, tensors, companions } = contentOf();
      if (tensors.length) writeV2(disk, checkpointPrefixOf({ files: disk, path }), tensors);
      companions?.copyTo(disk, path);
      disk.writeFile(joinPath(path, isText(bytes) ? 'saved_model.pbtxt' : 'saved_model.pb'), bytes);
    },
  });
}

interface LoadedModel {
  readonly source: ModelSource;
  readonly session: Session;
  readonly checkpoint: CheckpointReader | undefined;
}

/** The model's own saver knows the keys of its variables, their partitions and its tables. */
function runSaver({ source, session }: LoadedModel, files: FileSystem): SavedTensor[] {
  const { filenameTensorName, saveTensorName } = source.metaGraph.saverDef!;
  const feeds = recordOf([[filenameTensorName, fromStrings([], [checkpointPrefixOf(source.home)])]]);
  try {
    return collectSaves(files, () => session.runOnHost({ feeds, fetches: [saveTensorName] }));
  } catch (error) {
    throw locate(error, 'cannot save the variables');
  }
}

/**
 * Keras 3 stores each weight under two keys, and its saver takes one of them from a node that nothing else uses. That
 * is the key which Python loads, so each key gets the value of the variable that its object stands for in calls.
 */
function withLiveValues(saved: readonly SavedTensor[], { source, session }: LoadedModel): SavedTensor[] {
  const { objectGraph } = source;
  const nodes = new Map(variableNodesOf(source).map((node) => [node.operation, node]));
  return saved.map((item) => {
    const id = item.name.endsWith('/VARIABLE_VALUE') && !item.part ? objectGraph.ownerOf(item.name) : undefined;
    const output = id === undefined ? undefined : objectGraph.outputOf(id);
    const node = output && nodes.get(output.operation);
    return node ? { ...item, tensor: variableOf(node, session.resources).read() } : item;
  });
}

function currentTensors(model: LoadedModel, files: FileSystem): SavedTensor[] {
  const { checkpoint } = model;
  if (!checkpoint) return [];
  const saved = withLiveValues(runSaver(model, files), model).filter(({ name }) => name !== OBJECT_GRAPH_KEY);
  // The rest belongs to Python's objects, or to the file's other MetaGraphs.
  const names = new Set(saved.map(({ name }) => name));
  const rest = checkpoint.keys().filter((name) => !names.has(name));
  return [...saved, ...rest.map((name) => ({ name, tensor: checkpoint.tensor(name) }))];
}

export function saveLoadedModel(
  model: LoadedModel,
  files: FileSystem,
  companions: Companions,
  place: string | URL,
  options: SaveOptions,
): void {
  writeModel(place, options, () => ({ bytes: model.source.bytes, tensors: currentTensors(model, files), companions }));
}
