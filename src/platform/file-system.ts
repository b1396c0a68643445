import { allocateArray } from '../core/meter.js';
import { notFound, type StatusError } from '../core/status.js';

/** A file that stays readable, as it was, until it is closed. */
export interface OpenFile {
  readonly size: number;
  /** Fills `target` from `offset`; a file that is too short is `DATA_LOSS`. */
  readInto(target: Uint8Array, offset: number): void;
  close(): void;
}

/** The files that a model and its ops can reach. Failures are `StatusError`s that name the path. */
export interface FileSystem {
  /** The absolute path, with forward slashes and without `.` or `..`. */
  resolve(path: string): string;
  /** As `resolve`, with links followed as far as the path exists. */
  realPath(path: string): string;
  kindOf(path: string): 'file' | 'folder' | undefined;
  exists(path: string): boolean;
  /** The sorted names in a folder. */
  list(folder: string): string[];
  readFile(path: string): Uint8Array;
  open(path: string): OpenFile;
  /** Replaces the file as a whole, or not at all, and creates its folder. */
  writeFile(path: string, content: Uint8Array | Iterable<Uint8Array>): void;
  /** Adds all of `bytes` to a file, or none, and creates the file and its folder. */
  append(path: string, bytes: Uint8Array): void;
  rename(from: string, to: string): void;
  /** Removes a file or an empty folder. */
  remove(path: string): void;
}

export const missingFile = (path: string): StatusError => notFound(`${path} is missing: no such file or folder`);

export function readRange(file: OpenFile, offset: number, length: number): Uint8Array {
  const bytes = allocateArray(Uint8Array, length);
  file.readInto(bytes, offset);
  return bytes;
}

/** The first bytes of a file, which tell what kind of file it is. */
export const headOf = (file: OpenFile): Uint8Array => readRange(file, 0, Math.min(file.size, 4096));

export function withOpenFile<T>(files: FileSystem, path: string, use: (file: OpenFile) => T): T {
  const file = files.open(path);
  try {
    return use(file);
  } finally {
    file.close();
  }
}
