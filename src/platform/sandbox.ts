// What a model's ops may read and write.
import { checkFileBytes } from '../core/limits.js';
import { currentLimits } from '../core/meter.js';
import { invalidArgument, StatusError } from '../core/status.js';
import { disk } from './disk.js';
import { readRange, withOpenFile, type FileSystem, type OpenFile } from './file-system.js';
import { folderOf, isWithin } from './paths.js';
import { diskPathOf, type Location } from './place.js';

/** Folders or files that ops may reach, beyond reading the model's own folder. What may be written may be read. */
export interface Permissions {
  readonly read?: readonly (string | URL)[];
  readonly write?: readonly (string | URL)[];
}

/** A model's own folder. */
export interface Home extends Location {
  /** Where the model's main file really is: a download cache keeps the real files together, somewhere else. */
  readonly store?: string;
}

/** The folder of a model's main file. A store that holds that folder is just the user's own files, and is not one. */
export function homeOf({ files, path }: Location): Home {
  const [folder, store] = [folderOf(path), folderOf(files.realPath(path))];
  return { files, path: folder, store: isWithin(files.realPath(folder), store) ? undefined : store };
}

function* withinFileLimit(path: string, parts: Iterable<Uint8Array>): Generator<Uint8Array> {
  let size = 0;
  for (const part of parts) {
    checkFileBytes(path, (size += part.length), currentLimits());
    yield part;
  }
}

function rootsOf(allow: Permissions, access: keyof Permissions): string[] {
  const places: unknown = allow?.[access] ?? [];
  if (!Array.isArray(places)) throw invalidArgument(`allow.${access} must be an array of paths`);
  return places.map((place: string | URL) => disk.realPath(diskPathOf(place)));
}

export class Sandbox implements FileSystem {
  readonly #roots: Readonly<Record<keyof Permissions, readonly string[]>>;
  readonly #home: Home | undefined;

  constructor(allow: Permissions = {}, home?: Home) {
    const write = rootsOf(allow, 'write');
    this.#roots = { write, read: [...rootsOf(allow, 'read'), ...write] };
    this.#home = home;
  }

  resolve(path: string): string {
    return this.#inHome(path) ?? disk.resolve(path);
  }

  realPath(path: string): string {
    return this.#read(path, 'realPath');
  }

  kindOf(path: string): 'file' | 'folder' | undefined {
    return this.#read(path, 'kindOf');
  }

  exists(path: string): boolean {
    return this.#read(path, 'exists');
  }

  list(folder: string): string[] {
    return this.#read(folder, 'list');
  }

  readFile(path: string): Uint8Array {
    return withOpenFile(this, path, (file) => readRange(file, 0, file.size));
  }

  open(path: string): OpenFile {
    const file = this.#read(path, 'open');
    try {
      checkFileBytes(path, file.size, currentLimits());
      return file;
    } catch (error) {
      file.close();
      throw error;
    }
  }

  writeFile(path: string, content: Uint8Array | Iterable<Uint8Array>): void {
    const parts = content instanceof Uint8Array ? [content] : content;
    disk.writeFile(this.#allowed(path, 'write'), withinFileLimit(path, parts));
  }

  append(path: string, bytes: Uint8Array): void {
    const real = this.#allowed(path, 'write');
    // Writing it whole replaces a link that leads nowhere, where appending would follow it.
    if (!disk.exists(real)) return this.writeFile(path, bytes);
    checkFileBytes(path, withOpenFile(disk, real, (file) => file.size) + bytes.length, currentLimits());
    disk.append(real, bytes);
  }

  rename(from: string, to: string): void {
    disk.rename(this.#allowed(from, 'write'), this.#allowed(to, 'write'));
  }

  remove(path: string): void {
    disk.remove(this.#allowed(path, 'write'));
  }

  #read<M extends 'realPath' | 'kindOf' | 'exists' | 'list' | 'open'>(
    path: string,
    method: M,
  ): ReturnType<FileSystem[M]> {
    const own = this.#inHome(path);
    const result = own ? this.#home!.files[method](own) : disk[method](this.#allowed(path, 'read'));
    return result as ReturnType<FileSystem[M]>;
  }

  /** The resolved path, if it is one of the model's own. */
  #inHome(path: string): string | undefined {
    if (!this.#home) return undefined;
    const { files, path: folder, store } = this.#home;
    const resolved = files.resolve(path);
    if (!isWithin(resolved, folder)) return undefined;
    const real = files.realPath(resolved);
    if (isWithin(real, files.realPath(folder))) return resolved;
    if (!store) return undefined;
    const isMirrored = real === store + resolved.slice(folder.length);
    return isMirrored || (folderOf(real) === store && files.kindOf(real) === 'file') ? resolved : undefined;
  }

  #allowed(path: string, access: keyof Permissions): string {
    const real = disk.realPath(path);
    if (this.#roots[access].some((root) => isWithin(real, root))) return real;
    const target = real === disk.resolve(path) ? path : `${path}, which leads to ${real}`;
    throw new StatusError('PERMISSION_DENIED', `the model may not ${access} ${target}; allow.${access} can permit it`);
  }
}
