import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const CHANGES = ['mkdirSync', 'writeSync', 'renameSync', 'rmSync', 'unlinkSync'];

/** While `action` runs, `observe(name, args)` comes before each call that changes the disk, and may throw in its place. */
export async function beforeEachChange(observe, action) {
  const real = Object.fromEntries(CHANGES.map((name) => [name, fs[name]]));
  let isInside = false;
  for (const name of CHANGES) {
    fs[name] = (...args) => {
      if (isInside) return real[name](...args);
      isInside = true;
      try {
        observe(name, args);
        return real[name](...args);
      } finally {
        isInside = false;
      }
    };
  }
  syncBuiltinESMExports();
  try {
    return await action();
  } finally {
    Object.assign(fs, real);
    syncBuiltinESMExports();
  }
}

export const diskFull = () => Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
