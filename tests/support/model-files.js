import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The path of one of the files that scripts/fixtures/models.py writes. */
export const fixture = (name) => fileURLToPath(new URL(`../fixtures/models/${name}`, import.meta.url));

/** TensorFlow's outputs for the input `answers.x`. */
export const answers = JSON.parse(readFileSync(fixture('answers.json'), 'utf8'));

const root = realpathSync.native(mkdtempSync(join(tmpdir(), 'millrace-')));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));

/** A new, empty folder that lasts as long as this process. */
export const scratch = () => mkdtempSync(join(root, 'case-'));

export function copyOf(name, target = join(scratch(), 'model')) {
  cpSync(fixture(name), target, { recursive: true });
  return target;
}

export function scratchFile(name, content) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  return path;
}

export const change = (path, edit) => writeFileSync(path, edit(readFileSync(path)));

export function flipped(bytes, offset) {
  const copy = Buffer.from(bytes);
  copy[offset] ^= 0x10;
  return copy;
}

/** The files of a folder, by their relative names. */
export function filesOf(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return new Map(names.map((name) => [name.replaceAll('\\', '/'), readFileSync(join(folder, name))]));
}

/** What `assert.throws` and `assert.rejects` take. */
export const status = (code, message = /./) => ({ name: 'StatusError', code, message });

export function assertNear(got, want) {
  const [a, b] = [got, want].map((values) => [values].flat(Infinity));
  assert.ok(a.length === b.length && a.every((value, i) => Math.abs(value - b[i]) < 1e-5), `got ${a}, want ${b}`);
}
