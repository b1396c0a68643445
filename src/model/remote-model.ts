// A model on a web server. Folders cannot be listed there, so each file tells which to fetch next.
import { StatusError } from '../core/status.js';
import { isArchive } from '../formats/archive.js';
import { indexPath, readIndex, shardLengths, shardPath } from '../formats/checkpoint/v2-reader.js';
import { isSavedModelFile } from '../formats/message-file.js';
import { isHttp, mayBeAbsence, nameOfUrl, type Download, type Wanted } from '../platform/download.js';
import { MemoryFiles } from '../platform/memory-files.js';
import { baseName, folderOf, isAbsolute, joinPath, normalizePath } from '../platform/paths.js';
import type { Location } from '../platform/place.js';
import { latestCheckpoint, SAVED_MODEL_FILE, type ModelKind } from './find.js';
import { needsOfSavedModel } from './needed-files.js';

const FILE_NAME = /\.(pb|pbtxt|meta|index|zip|tar|tgz|gz|keras|h5|tflite|onnx|json)$/i;
const SHARD_SUFFIX = /\.data-\d+-of-\d+$/;
const LEADS_TO_MORE = /(\/saved_model\.pb(txt)?|\.index|\/checkpoint)$/;

const IN_FOLDER: Readonly<Record<ModelKind, readonly string[]>> = {
  SavedModel: ['saved_model.pb', 'saved_model.pbtxt'],
  checkpoint: ['checkpoint', 'variables/variables.index', 'variables.index'],
  GraphDef: [],
  MetaGraph: [],
};

/** The files that a path may stand for, the likeliest first. */
function candidatesFor(path: string, kind: ModelKind): string[] {
  if (kind === 'checkpoint' && SHARD_SUFFIX.test(path)) return [indexPath(path.replace(SHARD_SUFFIX, ''))];
  if (FILE_NAME.test(path)) return [path];
  const inside = IN_FOLDER[kind].map((name) => joinPath(path, name));
  if (path.endsWith('/') || kind !== 'checkpoint') return [...inside, path];
  return baseName(path) === 'checkpoint' ? [path, ...inside] : [indexPath(path), ...inside, path];
}

interface RemoteFile extends Wanted {
  readonly path: string;
}

class RemoteModel {
  readonly #files: MemoryFiles;

  constructor(
    private readonly url: URL,
    private readonly download: Download,
    /** Whether nothing is downloaded after this model. */
    private readonly isLast: boolean,
  ) {
    this.#files = new MemoryFiles(url.origin, new Map());
  }

  async open(kind: ModelKind): Promise<Location> {
    const { path, bytes } = await this.#firstOf(candidatesFor(nameOfUrl(this.url), kind));
    const location = { files: this.#files, path: normalizePath(path) };
    if (isArchive(bytes)) return location;
    if (kind === 'SavedModel' && (SAVED_MODEL_FILE.test(baseName(path)) || isSavedModelFile(bytes.subarray(0, 4096))))
      await this.#fetchBeside(path, bytes);
    if (kind !== 'checkpoint') return location;
    if (path.endsWith('.index')) await this.#fetchLast(this.#shardsOf(path.replace(/\.index$/, '')));
    if (baseName(path) !== 'checkpoint') return location;
    const prefix = latestCheckpoint(location);
    const remotePrefix = joinPath(folderOf(path), encodeURIComponent(baseName(prefix)));
    await this.#firstOf([indexPath(remotePrefix), remotePrefix]);
    await this.#fetchLast(this.#shardsOf(remotePrefix));
    return { ...location, path: normalizePath(remotePrefix) };
  }

  /** The query goes along, since it may hold a token or a version. */
  #urlOf = (path: string): URL => new URL(path + this.url.search);

  /** Hosts say in many ways that a file is absent. If all are, the first one's failure is the one to tell. */
  async #firstOf(paths: readonly string[]): Promise<{ path: string; bytes: Uint8Array }> {
    let failure: unknown;
    for (const path of paths) {
      try {
        this.download.expectsMore = !this.isLast || LEADS_TO_MORE.test(path);
        const bytes = await this.download.fetch(this.#urlOf(path));
        this.#files.adopt(path, bytes);
        return { path, bytes };
      } catch (error) {
        if (!mayBeAbsence(error)) throw error;
        failure ??= error;
      }
    }
    throw failure;
  }

  async #fetchBeside(path: string, bytes: Uint8Array): Promise<void> {
    const folder = folderOf(path);
    const { assets, hasSaver } = needsOfSavedModel(bytes, path);
    const wanted = assets.map((name) => this.#asset(joinPath(folder, 'assets'), name));
    const prefix = joinPath(folder, 'variables', 'variables');
    this.download.expectsMore = true;
    if (hasSaver)
      await this.#fetch([{ path: indexPath(prefix), url: this.#urlOf(indexPath(prefix)), isOptional: true }]);
    await this.#fetchLast([...wanted, ...this.#shardsOf(prefix)]);
  }

  #asset(folder: string, name: string): RemoteFile {
    const path = normalizePath(joinPath(folder, name));
    if (isAbsolute(name) || name.split('/').includes('..'))
      throw new StatusError('PERMISSION_DENIED', `the asset '${name}' leads out of ${folder}`);
    return { path, url: this.#urlOf(joinPath(folder, ...name.split('/').map(encodeURIComponent))), isOptional: true };
  }

  #shardsOf(prefix: string): RemoteFile[] {
    if (!this.#files.exists(indexPath(prefix))) return [];
    const index = readIndex(this.#files, prefix);
    return [...shardLengths(index, prefix)].map(([shard, size]) => {
      const path = shardPath(prefix, shard, index.header.numShards);
      return { path, size, url: this.#urlOf(path) };
    });
  }

  async #fetchLast(files: readonly RemoteFile[]): Promise<void> {
    this.download.expectsMore = !this.isLast;
    await this.#fetch(files);
  }

  async #fetch(files: readonly RemoteFile[]): Promise<void> {
    const contents = await this.download.fetchAll(files);
    contents.forEach((bytes, index) => bytes && this.#files.adopt(files[index].path, bytes));
  }
}

export async function fetchModel(url: URL, kind: ModelKind, download: Download, isLast: boolean): Promise<Location> {
  if (isHttp(url)) return new RemoteModel(url, download, isLast).open(kind);
  download.expectsMore = !isLast;
  const path = nameOfUrl(url);
  return { files: new MemoryFiles(path, new Map([['file', await download.fetch(url)]])), path };
}
