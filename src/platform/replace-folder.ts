// Replacing a folder so that, whenever the process dies, the old content or the new is there in full.
//
// A full folder cannot be renamed over. So the new one is written beside it as a draft, the old one is moved aside, and
// the draft takes its name. A death between those two renames is repaired by the next load or save.
import * as fs from 'node:fs';
import { isAbsolute } from 'node:path';
import { failedPrecondition, StatusError } from '../core/status.js';
import { attempt, codeOf, disk } from './disk.js';
import { baseName, folderOf, joinPath } from './paths.js';

export interface Replacement {
  /** Whether a folder that is not empty may be replaced. */
  readonly overwrite: boolean;
  /** The entries of the old folder that are dropped. All others move to the new one. */
  readonly replaces: readonly string[];
  write(draft: string): void;
}

const beside = (folder: string, suffix: string): string =>
  joinPath(folderOf(folder), `.${baseName(folder)}.millrace-${suffix}`);
const asideOf = (folder: string): string => beside(folder, 'previous');
const newDraftOf = (folder: string): string =>
  beside(folder, `draft-${process.pid}-${crypto.randomUUID().slice(0, 8)}`);
const removeTree = (path: string): void => fs.rmSync(path, { recursive: true, force: true });

/** Makes the names in a folder outlast a power cut. Windows and some network file systems cannot. */
export function syncFolder(folder: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = fs.openSync(folder, 'r');
    fs.fsyncSync(descriptor);
  } catch (error) {
    if (!['EISDIR', 'EPERM', 'EACCES', 'EINVAL', 'ENOTSUP'].includes(codeOf(error)!))
      attempt('write', folder, () => {
        throw error;
      });
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

/**
 * Where a missing path is, after a save that was cut short has been undone. The path may lie in the saved folder.
 * On a disk that cannot be changed, it leads into the folder that was moved aside.
 */
export function recoverFolder(path: string): string {
  let folder = path;
  while (folderOf(folder) !== folder && !fs.existsSync(folderOf(folder))) folder = folderOf(folder);
  const real = linkTargetOf(folder);
  if (!fs.existsSync(asideOf(real))) return path;
  try {
    fs.renameSync(asideOf(real), real);
    return path;
  } catch {
    return fs.existsSync(real) ? path : asideOf(real) + path.slice(folder.length);
  }
}

/** Recovers the folders directly inside `folder`, such as a model's numbered versions. */
export function recoverFoldersIn(folder: string): void {
  for (const name of disk.list(folder)) {
    const original = /^\.(.+)\.millrace-previous$/.exec(name)?.[1];
    if (original && !disk.exists(joinPath(folder, original))) recoverFolder(joinPath(folder, original));
  }
}

/** Unlike `realPath`, follows a last link that leads nowhere, as one to a folder that was moved aside does. */
function linkTargetOf(path: string): string {
  try {
    const target = fs.readlinkSync(path);
    return disk.realPath(isAbsolute(target) ? target : joinPath(disk.realPath(folderOf(path)), target));
  } catch {
    return path;
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

function removeAbandonedDrafts(folder: string): void {
  const prefix = baseName(beside(folder, 'draft-'));
  for (const name of fs.readdirSync(folderOf(folder))) {
    if (name.startsWith(prefix) && !isRunning(parseInt(name.slice(prefix.length))))
      removeTree(joinPath(folderOf(folder), name));
  }
}

/** The old folder loses its name before any of its files, so that only a whole one can be recovered. */
function retireAside(folder: string, replaces: readonly string[]): void {
  const aside = asideOf(folder);
  if (!fs.existsSync(aside)) return;
  const taken = new Set([...replaces, ...fs.readdirSync(folder)]);
  for (const name of fs.readdirSync(aside))
    if (!taken.has(name)) fs.renameSync(joinPath(aside, name), joinPath(folder, name));
  const doomed = newDraftOf(folder);
  fs.renameSync(aside, doomed);
  removeTree(doomed);
}

function swapIn(draft: string, folder: string): void {
  for (let tries = 1; ; tries++) {
    const exists = fs.existsSync(folder);
    if (exists) fs.chmodSync(draft, fs.statSync(folder).mode);
    if (exists) fs.renameSync(folder, asideOf(folder));
    try {
      return fs.renameSync(draft, folder);
    } catch (error) {
      // A load in another process takes the gap for a death, and puts the old folder back.
      if (tries < 10 && fs.existsSync(folder)) continue;
      recoverFolder(folder);
      throw error;
    }
  }
}

function checkTarget(folder: string, overwrite: boolean): void {
  const kind = disk.kindOf(folder);
  if (kind === 'file') throw failedPrecondition(`cannot write ${folder}: a file is in the way`);
  if (folder === disk.realPath('.'))
    throw failedPrecondition(`cannot replace ${folder}, which is the working directory: name a folder inside it`);
  if (kind && !overwrite && disk.list(folder).length)
    throw new StatusError('ALREADY_EXISTS', `${folder} is not empty: pass { overwrite: true } to replace its model`);
}

export function replaceFolder(path: string, { overwrite, replaces, write }: Replacement): void {
  if (!disk.exists(path)) recoverFolder(path);
  const folder = disk.realPath(linkTargetOf(path));
  checkTarget(folder, overwrite);
  const draft = newDraftOf(folder);
  attempt('write', folder, () => {
    fs.mkdirSync(folderOf(folder), { recursive: true });
    removeAbandonedDrafts(folder);
    if (disk.exists(folder)) retireAside(folder, replaces);
    fs.mkdirSync(draft);
    try {
      write(draft);
      const inside = fs.readdirSync(draft, { recursive: true, encoding: 'utf8' }).map((name) => joinPath(draft, name));
      [...inside.filter((entry) => disk.kindOf(entry) === 'folder'), draft].forEach(syncFolder);
      swapIn(draft, folder);
    } catch (error) {
      removeTree(draft);
      if (!(error instanceof StatusError)) throw error;
      throw new StatusError(error.code, error.message.replaceAll(draft, folder), { cause: error });
    }
    syncFolder(folderOf(folder));
    retireAside(folder, replaces);
  });
}
