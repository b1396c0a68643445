// The files of a SavedModel besides its graph and its weights, which a save copies.
import { readRange, type FileSystem, type OpenFile } from '../platform/file-system.js';
import { joinPath } from '../platform/paths.js';

export const COMPANION_NAMES = ['assets', 'assets.extra', 'debug', 'keras_metadata.pb'];

/** Further files are opened only when they are copied. */
const MAX_HELD_FILES = 64;
const CHUNK_BYTES = 2 ** 24;

function* chunksOf(file: OpenFile): Generator<Uint8Array> {
  for (let at = 0; at < file.size; at += CHUNK_BYTES) yield readRange(file, at, Math.min(CHUNK_BYTES, file.size - at));
}

/** They are held open from the load on, like the weights, since their folder may be replaced or removed. */
export class Companions {
  readonly #found = new Map<string, OpenFile | undefined>();
  /** A file that cannot be read spoils only a save. */
  #failure: unknown;

  constructor(
    private readonly files: FileSystem,
    private readonly folder: string,
  ) {
    try {
      for (const name of COMPANION_NAMES) this.#find(name, new Set());
    } catch (error) {
      this.#failure = error;
    }
  }

  copyTo(target: FileSystem, folder: string): void {
    if (this.#failure) throw this.#failure;
    for (const [name, held] of this.#found) {
      const file = held ?? this.files.open(joinPath(this.folder, name));
      try {
        target.writeFile(joinPath(folder, name), chunksOf(file));
      } finally {
        if (!held) file.close();
      }
    }
  }

  close(): void {
    for (const file of this.#found.values()) file?.close();
  }

  /** `visited` has the folders seen so far, as links may go round in a circle. */
  #find(name: string, visited: Set<string>): void {
    const { files } = this;
    const path = joinPath(this.folder, name);
    const kind = files.kindOf(path);
    if (kind === 'file') this.#found.set(name, this.#found.size < MAX_HELD_FILES ? files.open(path) : undefined);
    if (kind !== 'folder' || visited.has(files.realPath(path))) return;
    visited.add(files.realPath(path));
    for (const entry of files.list(path)) this.#find(joinPath(name, entry), visited);
  }
}
