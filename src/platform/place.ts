import { invalidArgument, unimplemented } from '../core/status.js';
import { disk, pathOfFileUrl } from './disk.js';
import type { FileSystem } from './file-system.js';
import { pageUrl } from './host.js';
import { MemoryFiles } from './memory-files.js';
import type { PickedFiles } from './picked-files.js';

/** Where files are: a path, a URL, a Map of file names to bytes, or files that a user picked. In a page, a string is a URL. */
export type Place = string | URL | ReadonlyMap<string, Uint8Array | ArrayBuffer> | PickedFiles;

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
    throw unimplemented(`cannot use ${place.protocol} URLs here: only models are loaded from URLs, by http: or https:`);
  }
  if (typeof place !== 'string' || !place)
    throw invalidArgument(`expected a path or a URL, but got '${String(place)}'`);
  return disk.resolve(place);
}

/** Where a place is if it has to be fetched; with `beside`, where that is, relative to the place. */
export function remoteUrlOf(place: Place, beside?: string): URL | undefined {
  const base = pageUrl();
  if (typeof place === 'string' && !base && /^https?:\/\//i.test(place))
    throw invalidArgument('in Node a string is a path: to download a model, pass new URL(...)');
  if (!(place instanceof URL || (typeof place === 'string' && place && base))) return undefined;
  let url: URL;
  try {
    url = new URL(place, base);
    if (!base && !/^(https?|blob|data):$/.test(url.protocol)) return undefined;
    if (beside) url = Object.assign(new URL(beside, url), beside.includes('?') ? {} : { search: url.search });
  } catch {
    throw invalidArgument(`'${String(beside ?? place)}' is not a URL that can be fetched`);
  }
  if (url.username || url.password) throw invalidArgument(`the URL of ${url.host} may not hold a name and password`);
  return url;
}

export function locationOf(place: Place): Location {
  if (place instanceof Map) return { files: new MemoryFiles(MAP_ROOT, place), path: MAP_ROOT };
  return { files: disk, path: diskPathOf(place as string | URL) };
}
