// Running programs for the check of the package, in a folder that lasts as long as this process.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const scratch = realpathSync.native(mkdtempSync(join(tmpdir(), 'millrace-package-')));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** Gives what the program prints. */
export function run(cwd, program, ...args) {
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd, encoding: 'utf8' });
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed\n${error ?? stdout + stderr}`);
  return stdout;
}

/** On Windows `npm` is a batch file, which only a shell starts. So this runs the script that npm names. */
export function npm(cwd, ...args) {
  if (!process.env.npm_execpath) throw new Error('run this with `npm run check:package`');
  return run(cwd, process.execPath, process.env.npm_execpath, ...args);
}
