// From what a user passes to the file that holds the model: through archives, wrapping folders and versions.
import { checkFileBytes, completeLimits, type LimitOptions } from '../core/limits.js';
import { currentLimits, Meter } from '../core/meter.js';
import { invalidArgument, locate, notFound, StatusError } from '../core/status.js';
import { isArchive, unpackArchive } from '../formats/archive.js';
import { isTable } from '../formats/checkpoint/table.js';
import { indexPath } from '../formats/checkpoint/v2-reader.js';
import { matchingPaths } from '../formats/glob.js';
import { kerasFile, refuseForeignFile } from '../formats/identify.js';
import { decodeMessageFile, isSavedModelFile } from '../formats/message-file.js';
import { disk } from '../platform/disk.js';
import { headOf, missingFile, readRange, withOpenFile } from '../platform/file-system.js';
import { MemoryFiles } from '../platform/memory-files.js';
import { baseName, folderOf, isWithin, joinPath } from '../platform/paths.js';
import { locationOf, type Location, type Place } from '../platform/place.js';
import { recoverFolder, recoverFoldersIn } from '../platform/replace-folder.js';

export type ModelKind = 'SavedModel' | 'GraphDef' | 'MetaGraph' | 'checkpoint';

/** The path is that of a file, or the prefix of a checkpoint. */
interface ModelFile extends Location {
  readonly kind: ModelKind;
}

export interface FoundModel extends ModelFile {
  /** Holds the rest of the load, and then the model's session, to the limits. */
  readonly meter: Meter;
}

export interface Search {
  /** Anything else is refused. By default, the first kind that is there. */
  readonly kind?: ModelKind;
  readonly meter?: Meter;
}

export const SAVED_MODEL_FILE = /^saved_model\.pb(txt)?$/;
const CHECKPOINT_STATE = 'checkpoint';

const KINDS: Readonly<Record<ModelKind, { names: RegExp; lacks: string; loader: string }>> = {
  SavedModel: { names: SAVED_MODEL_FILE, lacks: 'saved_model.pb', loader: 'loadSavedModel' },
  GraphDef: { names: /\.pb(txt)?$/i, lacks: '.pb or .pbtxt file', loader: 'loadGraph' },
  MetaGraph: { names: /\.meta(\.(pb)?txt)?$/i, lacks: '.meta file', loader: 'loadMetaGraph' },
  checkpoint: { names: /\.index$/, lacks: '.index file', loader: 'openCheckpoint' },
};

/** Starts the clock of a load. */
export function meterOfLoad(limits?: LimitOptions): Meter {
  const meter = new Meter(completeLimits(limits));
  meter.timeTask('the load');
  return meter;
}

export function readWhole({ files, path }: Location): Uint8Array {
  return withOpenFile(files, path, (file) => {
    checkFileBytes(path, file.size, currentLimits());
    try {
      return readRange(file, 0, file.size);
    } catch (error) {
      throw error instanceof StatusError && error.code === 'RESOURCE_EXHAUSTED' ? locate(error, path) : error;
    }
  });
}

/** The checkpoint that a `checkpoint` file names. It is looked for beside that file, as folders get moved. */
export function latestCheckpoint({ files, path }: Location): string {
  const { modelCheckpointPath } = decodeMessageFile('CheckpointState', readWhole({ files, path }), path);
  if (!modelCheckpointPath) throw notFound(`${path} names no checkpoint`);
  return joinPath(folderOf(path), baseName(modelCheckpointPath.replaceAll('\\', '/')));
}

const listed = (names: readonly string[]): string => names.slice(0, 8).join(', ') + (names.length > 8 ? ', ...' : '');

function nothingIn(folder: string, names: readonly string[], kind: ModelKind = 'SavedModel'): StatusError {
  return notFound(
    `${folder} has no ${KINDS[kind].lacks}: ${names.length ? `it holds ${listed(names)}` : 'it is empty'}`,
  );
}

/** The entry of a folder that is the model, or that leads to it. */
function chooseEntry({ files, path }: Location, wanted: ModelKind | undefined): string {
  const names = files.list(path).filter((name) => !name.startsWith('.') && name !== '__MACOSX');
  const folders = names.filter((name) => files.kindOf(joinPath(path, name)) === 'folder');
  const savedModel = names.find((name) => SAVED_MODEL_FILE.test(name));
  if (savedModel) return wanted === 'checkpoint' ? 'variables' : savedModel;
  if (names.includes('config.json') && names.some((name) => name.startsWith('model.weights.'))) throw kerasFile(path);
  if (folders.includes('variables') && wanted !== 'checkpoint' && wanted !== 'GraphDef') throw nothingIn(path, names);

  const versions = folders.filter((name) => /^\d+$/.test(name)).sort((a, b) => Number(a) - Number(b));
  const hasVersions = versions.length && (wanted ?? 'SavedModel') === 'SavedModel';
  if (hasVersions) return versions.at(-1)!;
  for (const kind of wanted ? [wanted] : (['GraphDef', 'MetaGraph', 'checkpoint'] as const)) {
    if (kind === 'checkpoint' && names.includes(CHECKPOINT_STATE) && !folders.includes(CHECKPOINT_STATE))
      return CHECKPOINT_STATE;
    const candidates = names.filter((name) => KINDS[kind].names.test(name));
    if (candidates.length > 1)
      throw invalidArgument(`${path} holds more than one ${kind}, so name one: ${listed(candidates)}`);
    if (candidates.length) return candidates[0];
  }
  if (folders.length === 1 || names.length === 1) return folders[0] ?? names[0];
  const models = versions.length
    ? versions.slice(-1)
    : names.filter((name) => /\.(pb|keras|h5|tflite|onnx)$|^model\.json$/i.test(name));
  if (models.length === 1) return models[0];
  throw nothingIn(path, names, wanted);
}

function classify({ files, path }: Location, head: Uint8Array, wanted: ModelKind | undefined): ModelFile {
  const found = (kind: ModelKind, at = path): ModelFile => ({ kind, files, path: at });
  const name = baseName(path);
  const prefix = /^(.*)\.(index|data-\d+-of-\d+)$/.exec(path)?.[1];
  if (prefix) return found('checkpoint', prefix);
  if (withOpenFile(files, path, isTable)) return found('checkpoint');
  if (name === CHECKPOINT_STATE) return found('checkpoint', latestCheckpoint({ files, path }));
  refuseForeignFile(head, path);
  if (SAVED_MODEL_FILE.test(name) || isSavedModelFile(head)) return found('SavedModel');
  if (KINDS.MetaGraph.names.test(name)) return found('MetaGraph');
  return found(wanted && wanted !== 'SavedModel' ? wanted : 'GraphDef');
}

/** A link may lead to a model anywhere, but not back up, which would make the folders around it the model's own. */
function stepInto({ files, path }: Location, name: string): string {
  const entry = joinPath(path, name);
  if (!isWithin(files.realPath(path), files.realPath(entry))) return entry;
  throw new StatusError('PERMISSION_DENIED', `${entry} is a link to a folder that it is in`);
}

async function search(start: Location, kind: ModelKind | undefined, meter: Meter): Promise<ModelFile> {
  let { files, path } = start;
  let unpacked = false;
  for (;;) {
    if (files === disk && !files.exists(path)) path = recoverFolder(path);
    const entry = files.kindOf(path);
    const mayBePrefix = entry !== 'folder' || kind === 'checkpoint';
    if (mayBePrefix && files.exists(indexPath(path))) return { kind: 'checkpoint', files, path };
    if (!entry) {
      if (matchingPaths(files, path).length) return { kind: 'checkpoint', files, path };
      throw missingFile(kind === 'checkpoint' ? indexPath(path) : path);
    }
    if (entry === 'folder') {
      if (files === disk) recoverFoldersIn(path);
      path = stepInto({ files, path }, chooseEntry({ files, path }, kind));
      continue;
    }
    const head = withOpenFile(files, path, headOf);
    if (!isArchive(head)) return meter.during(() => classify({ files, path }, head, kind));
    if (unpacked) throw invalidArgument(`${path} is an archive within an archive: unpack the outer one first`);
    const bytes = meter.retaining(() => readWhole({ files, path }));
    files = new MemoryFiles(path, await unpackArchive(bytes, path, meter));
    unpacked = true;
  }
}

/** A file is taken for a graph when it is nothing else. Before a message calls it one, reading it tells what it is. */
export function confirmKind(found: FoundModel): void {
  if (found.kind === 'GraphDef') found.meter.during(() => decodeMessageFile('GraphDef', readWhole(found), found.path));
}

export async function findModelAt(location: Location, options: Search = {}): Promise<FoundModel> {
  const { meter = meterOfLoad() } = options;
  const found = { ...(await search(location, options.kind, meter)), meter };
  if (!options.kind || found.kind === options.kind) return found;
  confirmKind(found);
  throw invalidArgument(
    `${found.path} is a ${found.kind}, not a ${options.kind}: open it with ${KINDS[found.kind].loader}`,
  );
}

export const findModel = async (place: Place, options?: Search): Promise<FoundModel> =>
  findModelAt(locationOf(place), options);
