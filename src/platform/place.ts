import { invalidArgument, unimplemented } from '../core/status.js';
import { disk, pathOfFileUrl } from './disk.js';
import type { FileSystem } from './file-system.js';
import { MemoryFiles } from './memory-files.js';

/** Where files are: a path, a `file:` URL, or a Map of file names to bytes. */
export type Place = string | URL | ReadonlyMap<string, Uint8Array | ArrayBuffer>;

/** A resolved path, and the file system in which it has meaning. */
export interface Location {
  readonly files: FileSystem;
  readonly path: string;
}

/** The folder in which the files of a Map appear. */
const MAP_ROOT = '<files>';

export function diskPathOf(place: string | URL): string {
  if (place instanceof URL) {
    if (place.protocol === 'file:') return disk.resolve(pathOfFileUrl(place));
    throw unimplemented(`cannot read ${place.protocol} URLs: fetch the files, and pass a Map of their names to bytes`);
  }
  if (typeof place !== 'string' || !place)
    throw invalidArgument(`expected a path or a URL, but got '${String(place)}'`);
  return disk.resolve(place);
}

export function locationOf(place: Place): Location {
  if (place instanceof Map) return { files: new MemoryFiles(MAP_ROOT, place), path: MAP_ROOT };
  return { files: disk, path: diskPathOf(place as string | URL) };
}
