// Paths with forward slashes, as `FileSystem.resolve` gives them. Browsers have no `node:path`.

export const joinPath = (folder: string, ...names: string[]): string => [folder.replace(/\/$/, ''), ...names].join('/');

export const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

export function folderOf(path: string): string {
  const slash = path.lastIndexOf('/');
  if (slash < 0) return '.';
  // A root keeps its slash: on Windows, `C:` alone is the working directory.
  return path.slice(0, slash === 0 || (slash === 2 && path[1] === ':') ? slash + 1 : slash);
}

/** On any system. */
export const isAbsolute = (path: string): boolean => /^([a-z]:)?[/\\]/i.test(path);

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(joinPath(folder, ''));

/** Drops `.` and doubled slashes, and applies `..`. A path may start as a URL does. */
export function normalizePath(path: string): string {
  const root = /^https?:\/\/|^\/{0,2}/.exec(path)![0];
  const names: string[] = [];
  for (const name of path.slice(root.length).split('/')) {
    if (name === '..' && names.length && names.at(-1) !== '..') names.pop();
    else if (name && name !== '.') names.push(name);
  }
  return root + names.join('/') || '.';
}
