// The only folder that file ops may reach.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder;

export function scratchFolder() {
  if (!folder) {
    folder = mkdtempSync(join(tmpdir(), 'millrace-fuzz-'));
    process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  }
  return folder;
}

export function emptyScratchFolder() {
  rmSync(scratchFolder(), { recursive: true, force: true });
  mkdirSync(folder, { mode: 0o700 });
  return folder;
}
