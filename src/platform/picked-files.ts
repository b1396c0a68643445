// Files that a user has picked or dropped in a page.
import { invalidArgument, messageOf, resourceExhausted, StatusError } from '../core/status.js';

/** A `DataTransfer`, spelt out for programs that are typed without the DOM. */
interface Dropped {
  readonly items: ArrayLike<unknown>;
  readonly files: ArrayLike<Blob>;
}

/** A `File` or `Blob`, a `FileList` or an array of them, or the `dataTransfer` of a drop. */
export type PickedFiles = Blob | ArrayLike<Blob> | Dropped;

type NamedBlob = readonly [string, Blob];

const isList = (value: object): value is ArrayLike<unknown> =>
  Array.isArray(value) || (typeof FileList === 'function' && value instanceof FileList);

export const isPicked = (place: unknown): place is PickedFiles =>
  place instanceof Object && (place instanceof Blob || isList(place) || ('items' in place && 'files' in place));

function named(blob: unknown): NamedBlob {
  if (!(blob instanceof Blob)) throw invalidArgument(`a list of files holds Files, but got '${String(blob)}'`);
  const { webkitRelativePath, name } = blob as Partial<File>;
  return [webkitRelativePath || name || 'file', blob];
}

/** Such as the `.git` of a cloned model, which holds it a second time. */
const isHidden = (path: string): boolean => /(^|\/)\.[^/]*\/|(^|\/)\.(_|DS_Store$)/.test(path);

async function filesUnder(entry: FileSystemEntry): Promise<NamedBlob[]> {
  const path = entry.fullPath.replace(/^\//, '');
  if (entry.isFile) return [[path, await new Promise((...ends) => (entry as FileSystemFileEntry).file(...ends))]];
  if (isHidden(`${path}/`)) return [];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: NamedBlob[][] = [];
  // A reader gives a hundred entries at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesUnder))));
  }
}

/** The items of a drop are gone once its event is over, so they are all taken before anything is awaited. */
async function listPicked(picked: PickedFiles): Promise<NamedBlob[]> {
  if (picked instanceof Blob) return [named(picked)];
  if (isList(picked)) return Array.from(picked, named);
  const items = Array.from((picked as DataTransfer).items).filter(({ kind }) => kind === 'file');
  const lists = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry) : [named(item.getAsFile())];
  });
  return (await Promise.all(lists)).flat();
}

async function orUnreadable<T>(reading: Promise<T>, name: string): Promise<T> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof StatusError) throw error;
    const hint = "If it is a dropped folder, pass the event's dataTransfer and not its files";
    throw new StatusError('FAILED_PRECONDITION', `cannot read ${name}: ${messageOf(error)} ${hint}`, { cause: error });
  }
}

/** The bytes of each file, by its path within what was picked. */
export async function readPicked(picked: PickedFiles, maxBytes: number): Promise<Map<string, Uint8Array>> {
  const blobs = (await orUnreadable(listPicked(picked), 'what was dropped')).filter(([path]) => !isHidden(path));
  if (!blobs.length) throw invalidArgument('no files were picked or dropped');
  const size = blobs.reduce((sum, [, blob]) => sum + blob.size, 0);
  if (size > maxBytes)
    throw resourceExhausted(`the files have ${size} bytes, more than limits.fileBytes, which is ${maxBytes}`);
  const files = new Map<string, Uint8Array>();
  for (const [path, blob] of blobs) {
    if (files.has(path)) throw invalidArgument(`two of the files are called '${path}': pick one model at a time`);
    files.set(path, new Uint8Array(await orUnreadable(blob.arrayBuffer(), path)));
  }
  return files;
}
