import { dataLoss, failedPrecondition, invalidArgument, StatusError } from '../core/status.js';
import { concatBytes } from '../core/text.js';
import { missingFile, type FileSystem, type OpenFile } from './file-system.js';
import { isWithin, joinPath, normalizePath } from './paths.js';

/** The names in each folder, by its path with a slash at the end. */
function foldersOf(paths: Iterable<string>): Map<string, Set<string>> {
  const folders = new Map<string, Set<string>>();
  for (const path of paths) {
    for (let end = path.length, slash; end && (slash = path.lastIndexOf('/', end - 1)) >= 0; end = slash) {
      const folder = path.slice(0, slash + 1);
      const names = folders.get(folder);
      folders.set(folder, (names ?? new Set<string>()).add(path.slice(slash + 1, end)));
      if (names) break;
    }
  }
  return folders;
}

/** Files in memory, which appear under the folder `root`. Writes do not reach the Map that it was made from. */
export class MemoryFiles implements FileSystem {
  readonly #files = new Map<string, Uint8Array>();
  #folders: Map<string, Set<string>> | undefined;

  constructor(
    private readonly root: string,
    files: ReadonlyMap<string, Uint8Array | ArrayBuffer>,
  ) {
    for (const [name, content] of files) {
      const bytes = content instanceof ArrayBuffer ? new Uint8Array(content) : content;
      if (typeof name !== 'string' || !(bytes instanceof Uint8Array))
        throw invalidArgument(`a Map of files holds names and Uint8Arrays, but the entry '${String(name)}' does not`);
      const path = normalizePath(joinPath(root, name.replaceAll('\\', '/')));
      if (!isWithin(path, root)) throw new StatusError('PERMISSION_DENIED', `the entry '${name}' leads out of ${root}`);
      // A plain view: the `slice` of Node's Buffer does not copy.
      this.#files.set(path, new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length));
    }
  }

  /** Adds a file without copying its bytes. */
  adopt(path: string, content: Uint8Array): void {
    this.#files.set(normalizePath(path), content);
    this.#folders = undefined;
  }

  resolve(path: string): string {
    return normalizePath(path);
  }

  realPath(path: string): string {
    return normalizePath(path);
  }

  kindOf(path: string): 'file' | 'folder' | undefined {
    if (this.#files.has(normalizePath(path))) return 'file';
    return normalizePath(path) === this.root || this.#namesIn(path) ? 'folder' : undefined;
  }

  exists(path: string): boolean {
    return this.kindOf(path) !== undefined;
  }

  list(folder: string): string[] {
    if (this.kindOf(folder) !== 'folder') throw missingFile(folder);
    return [...(this.#namesIn(folder) ?? [])].sort();
  }

  readFile(path: string): Uint8Array {
    return this.#content(path).slice();
  }

  open(path: string): OpenFile {
    let content: Uint8Array | undefined = this.#content(path);
    return {
      size: content.length,
      readInto(target, offset) {
        const end = offset + target.length;
        if (!content) throw failedPrecondition(`cannot read ${path}: it has been closed`);
        if (end > content.length) throw dataLoss(`${path} is truncated: it ends before byte ${end}`);
        target.set(content.subarray(offset, end));
      },
      close: () => (content = undefined),
    };
  }

  writeFile(path: string, content: Uint8Array | Iterable<Uint8Array>): void {
    this.adopt(path, concatBytes(content instanceof Uint8Array ? [content] : [...content]));
  }

  append(path: string, bytes: Uint8Array): void {
    this.writeFile(path, this.exists(path) ? [this.#content(path), bytes] : bytes);
  }

  rename(from: string, to: string): void {
    const content = this.#content(from);
    this.remove(from);
    this.adopt(to, content);
  }

  remove(path: string): void {
    this.#files.delete(normalizePath(path));
    this.#folders = undefined;
  }

  #content(path: string): Uint8Array {
    const content = this.#files.get(normalizePath(path));
    if (content) return content;
    throw this.exists(path) ? failedPrecondition(`cannot read ${path}: it is a folder`) : missingFile(path);
  }

  #namesIn(folder: string): Set<string> | undefined {
    const start = joinPath(normalizePath(folder), '');
    return (this.#folders ??= foldersOf(this.#files.keys())).get(start);
  }
}
