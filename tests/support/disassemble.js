import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Each instruction in `bytes`, as a GNU objdump spells it, without its comments. */
export function disassemble(objdump, flags, bytes) {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  writeFileSync(join(folder, 'code'), bytes);
  const listing = execFileSync(objdump, ['-D', '-z', '-b', 'binary', '--no-show-raw-insn', ...flags, 'code'], {
    cwd: folder,
    encoding: 'utf8',
  });
  rmSync(folder, { recursive: true });
  return [...listing.matchAll(/^ *([\da-f]+):\t(.*)$/gm)].map(([, address, text]) => ({
    address: parseInt(address, 16),
    text: text
      .replace(/\/\/.*/, '')
      .replace(/\s+/g, ' ')
      .trim(),
  }));
}
