import { pathToFileURL } from 'node:url';
import { locate } from '../core/status.js';
import { disk } from './disk.js';
import { missingFile } from './file-system.js';
import { diskPathOf } from './place.js';

/** Imports the JavaScript module in a file. A relative path starts at the working directory. */
export async function importFile(file: string | URL): Promise<unknown> {
  const path = diskPathOf(file);
  if (!disk.exists(path)) throw missingFile(path);
  try {
    return (await import(pathToFileURL(path).href)) as unknown;
  } catch (error) {
    throw locate(error, path, 'INVALID_ARGUMENT');
  }
}
