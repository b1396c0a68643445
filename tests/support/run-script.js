import { spawnSync } from 'node:child_process';

const ROOT = new URL('../../', import.meta.url);

/** Runs module source in a fresh Node, from the repository root, with no Millrace settings but those in `env`. */
export function runScript(source, { env = {}, flags = [] } = {}) {
  const unset = { MILLRACE_BACKEND: '', MILLRACE_THREADS: '', MILLRACE_DEBUG: '' };
  return spawnSync(process.execPath, [...flags, '--input-type=module', '--eval', source], {
    cwd: ROOT,
    env: { ...process.env, ...unset, ...env },
    encoding: 'utf8',
    timeout: 60_000,
  });
}
