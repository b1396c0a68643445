// Node's file system.
import * as fs from 'node:fs';
import * as nodePath from 'node:path';
import { fileURLToPath } from 'node:url';
import { dataLoss, failedPrecondition, messageOf, StatusError, type StatusCode } from '../core/status.js';
import { missingFile, readRange, withOpenFile, type FileSystem, type OpenFile } from './file-system.js';

/** One system call moves less than 2 GiB. */
const MAX_TRANSFER = 2 ** 30;

const FAILURES = new Map<string | undefined, readonly [StatusCode, string]>([
  ['EACCES', ['PERMISSION_DENIED', 'permission denied']],
  ['EPERM', ['PERMISSION_DENIED', 'permission denied']],
  ['EROFS', ['PERMISSION_DENIED', 'the file system is read-only']],
  ['EISDIR', ['FAILED_PRECONDITION', 'it is a folder']],
  ['EEXIST', ['FAILED_PRECONDITION', 'a file is in the way']],
  ['ENOTDIR', ['FAILED_PRECONDITION', 'a file is in the way']],
  ['ENOTEMPTY', ['FAILED_PRECONDITION', 'the folder is not empty']],
  ['ELOOP', ['FAILED_PRECONDITION', 'its links go round in a circle']],
  ['ENOSPC', ['RESOURCE_EXHAUSTED', 'the disk is full']],
  ['EDQUOT', ['RESOURCE_EXHAUSTED', 'the disk quota is spent']],
  ['EFBIG', ['RESOURCE_EXHAUSTED', 'the file would be larger than is allowed']],
  ['EBUSY', ['FAILED_PRECONDITION', 'it is in use, or is a mount point']],
  ['EMFILE', ['RESOURCE_EXHAUSTED', 'too many files are open']],
  ['ENAMETOOLONG', ['INVALID_ARGUMENT', 'the name is too long']],
  ['ERR_INVALID_ARG_VALUE', ['INVALID_ARGUMENT', 'it is not a valid path']],
]);

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;
const isAbsence = (error: unknown): boolean => codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';

export function attempt<T>(verb: string, path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof StatusError) throw error;
    if (isAbsence(error) && verb !== 'write') throw missingFile(path);
    const fallback = error instanceof RangeError ? 'RESOURCE_EXHAUSTED' : 'UNKNOWN';
    const [code, reason] = FAILURES.get(codeOf(error)) ?? [fallback, messageOf(error)];
    throw new StatusError(code, `cannot ${verb} ${path}: ${reason}`, { cause: error });
  }
}

/** A backstop for models that are dropped without `close()`. */
const abandoned = new FinalizationRegistry<number>((descriptor) => fs.close(descriptor, () => {}));

class DiskFile implements OpenFile {
  readonly size: number;
  #descriptor: number | undefined;

  constructor(private readonly path: string) {
    // Opening a pipe would wait for its writer.
    if (!fs.statSync(path).isFile()) throw failedPrecondition(`cannot read ${path}: it is not a regular file`);
    this.#descriptor = fs.openSync(path, 'r');
    this.size = fs.fstatSync(this.#descriptor).size;
    abandoned.register(this, this.#descriptor, this);
  }

  readInto(target: Uint8Array, offset: number): void {
    const descriptor = this.#descriptor;
    if (descriptor === undefined) throw failedPrecondition(`cannot read ${this.path}: it has been closed`);
    for (let done = 0; done < target.length;) {
      const part = target.subarray(done, done + MAX_TRANSFER);
      const count = attempt('read', this.path, () => fs.readSync(descriptor, part, 0, part.length, offset + done));
      if (!count) throw dataLoss(`${this.path} is truncated: it ends before byte ${offset + target.length}`);
      done += count;
    }
  }

  close(): void {
    if (this.#descriptor === undefined) return;
    abandoned.unregister(this);
    fs.closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}

/** A file that takes its name only once it is whole. */
class Draft {
  readonly #name: string;
  #descriptor: number | undefined;

  constructor(private readonly path: string) {
    // Renaming over a device or a pipe would replace it.
    if (fs.statSync(path, { throwIfNoEntry: false })?.isFile() === false)
      throw failedPrecondition(`cannot write ${path}: it is not a regular file`);
    fs.mkdirSync(nodePath.dirname(path), { recursive: true });
    this.#name = nodePath.join(nodePath.dirname(path), `.millrace-${crypto.randomUUID()}.tmp`);
    this.#descriptor = fs.openSync(this.#name, 'wx');
  }

  append(part: Uint8Array): void {
    for (let done = 0; done < part.length;)
      done += fs.writeSync(this.#descriptor!, part.subarray(done, done + MAX_TRANSFER));
  }

  publish(): void {
    fs.fsyncSync(this.#descriptor!);
    this.#close();
    fs.renameSync(this.#name, this.path);
  }

  /** Does nothing once it is published. */
  discard(): void {
    this.#close();
    fs.rmSync(this.#name, { force: true });
  }

  #close(): void {
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

function writeAtomically(path: string, parts: Iterable<Uint8Array>): void {
  const draft = new Draft(path);
  try {
    for (const part of parts) draft.append(part);
    draft.publish();
  } finally {
    draft.discard();
  }
}

/** As `disk.writeFile`, for content that arrives over time. An error of `parts` passes through unchanged. */
export async function writeStreamed(path: string, parts: AsyncIterable<Uint8Array>): Promise<void> {
  const draft = attempt('write', path, () => new Draft(path));
  try {
    for await (const part of parts) attempt('write', path, () => draft.append(part));
    attempt('write', path, () => draft.publish());
  } finally {
    attempt('write', path, () => draft.discard());
  }
}

/** Whether a file is one that `writeFile` had not finished when its process died. */
export const isDraftName = (name: string): boolean => /^\.millrace-[\da-f-]+\.tmp$/.test(name);

function appendFile(path: string, bytes: Uint8Array): void {
  attempt('write', path, () => {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (stats?.isFile() === false) throw failedPrecondition(`cannot write ${path}: it is not a regular file`);
    const size = stats?.size;
    if (size === undefined) fs.mkdirSync(nodePath.dirname(path), { recursive: true });
    const descriptor = fs.openSync(path, 'a');
    try {
      for (let done = 0; done < bytes.length;) done += fs.writeSync(descriptor, bytes.subarray(done));
    } catch (error) {
      fs.truncateSync(path, size ?? 0);
      throw error;
    } finally {
      fs.closeSync(descriptor);
    }
  });
}

const resolve = (path: string): string => nodePath.resolve(path).replaceAll(nodePath.sep, '/');

function realPath(path: string): string {
  const missing: string[] = [];
  for (let known = resolve(path); ; known = nodePath.dirname(known)) {
    try {
      return resolve(nodePath.join(fs.realpathSync.native(known), ...missing));
    } catch (error) {
      if (!isAbsence(error) || known === nodePath.dirname(known)) throw error;
      missing.unshift(nodePath.basename(known));
    }
  }
}

function kindOf(path: string): 'file' | 'folder' | undefined {
  try {
    return fs.statSync(path).isDirectory() ? 'folder' : 'file';
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}

/** The whole disk, without restrictions. */
export const disk: FileSystem = {
  resolve,
  realPath: (path) => attempt('reach', path, () => realPath(path)),
  kindOf: (path) => attempt('reach', path, () => kindOf(path)),
  exists: (path) => disk.kindOf(path) !== undefined,
  list: (folder) => attempt('list', folder, () => fs.readdirSync(folder).sort()),
  readFile: (path) => attempt('read', path, () => withOpenFile(disk, path, (file) => readRange(file, 0, file.size))),
  open: (path) => attempt('read', path, () => new DiskFile(path)),
  writeFile: (path, content) =>
    attempt('write', path, () => writeAtomically(path, content instanceof Uint8Array ? [content] : content)),
  append: appendFile,
  rename: (from, to) => attempt('rename', from, () => fs.renameSync(from, to)),
  remove: (path) =>
    attempt('remove', path, () => (fs.lstatSync(path).isDirectory() ? fs.rmdirSync : fs.unlinkSync)(path)),
};

export const pathOfFileUrl = (url: URL): string => attempt('read', url.href, () => fileURLToPath(url));
