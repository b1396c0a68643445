import { HEAP_COST } from '../core/census.js';
import { charge, checkDeadline } from '../core/meter.js';
import { invalidArgument } from '../core/status.js';
import type { FileSystem } from '../platform/file-system.js';
import { joinPath } from '../platform/paths.js';

const hasWildcard = (name: string): boolean => /[*?[]/.test(name);

/** One test for each character that the pattern takes; null stands for `*`. */
function tokensOf(pattern: string): (RegExp | string | null)[] {
  // Past the last `]`, each `[` would search to the end in vain.
  const end = pattern.lastIndexOf(']') + 1;
  return [...(pattern.slice(0, end).match(/\[[!^]?[^\]]+\]|[^]/gu) ?? []), ...pattern.slice(end)].map((token) => {
    if (token === '*') return null;
    if (token === '?') return /[^]/;
    if (!token.startsWith('[') || token.length === 1) return token;
    try {
      return new RegExp(token.replace('[!', '[^').replaceAll('\\', '\\\\'));
    } catch {
      throw invalidArgument(`'${token}' is not a valid part of a file pattern`);
    }
  });
}

/** Goes back only to the last star, so that no pattern takes more than quadratic time. */
function matches(tokens: readonly (RegExp | string | null)[], name: readonly string[]): boolean {
  let [next, star, resume] = [0, -1, 0];
  for (let at = 0; at < name.length;) {
    const token = tokens[next];
    if (token === null) [star, resume] = [next++, at];
    else if (token instanceof RegExp ? token.test(name[at]) : token === name[at]) [next, at] = [next + 1, at + 1];
    else if (star < 0) return false;
    else [next, at] = [star + 1, ++resume];
  }
  return tokens.slice(next).every((token) => token === null);
}

/** The paths that match a pattern with `*`, `?` and `[a-z]`, in order. A path that exists matches only itself. */
export function matchingPaths(files: FileSystem, pattern: string): string[] {
  if (files.exists(pattern)) return [pattern];
  const names = pattern.split('/');
  const fixed = names.findIndex(hasWildcard);
  if (fixed < 0) return [];
  let paths = [fixed ? names.slice(0, fixed).join('/') || '/' : '.'];
  for (const name of names.slice(fixed).filter(Boolean)) {
    const tokens = tokensOf(name);
    paths = paths.flatMap((folder) => {
      // Links that lead back to their folder multiply the paths at every level.
      checkDeadline();
      if (files.kindOf(folder) !== 'folder') return [];
      const found = files.list(folder).filter((entry) => entry === name || matches(tokens, [...entry]));
      charge(0, found.length * (HEAP_COST.view + folder.length));
      return found.map((entry) => joinPath(folder, entry));
    });
  }
  return paths;
}
