// A page has no disk: nothing is on it, and nothing can be put there.
import { unimplemented } from '../core/status.js';
import type { FileSystem } from './file-system.js';
import { normalizePath } from './paths.js';

const refusing =
  (verb: string) =>
  (path: string): never => {
    throw unimplemented(`cannot ${verb} ${path}: a browser has no file system`);
  };

export const disk: FileSystem = {
  resolve: normalizePath,
  realPath: normalizePath,
  kindOf: () => undefined,
  exists: () => false,
  list: refusing('list'),
  readFile: refusing('read'),
  open: refusing('read'),
  writeFile: refusing('write'),
  append: refusing('write'),
  rename: refusing('rename'),
  remove: refusing('remove'),
};
