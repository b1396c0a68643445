// What mpirun, or another launcher of parallel jobs, tells a process that it started.
import { readFileSync, readlinkSync } from 'node:fs';
import { posix } from 'node:path';

/** Open MPI's, MPICH's and Slurm's. Those of the others are read so that their ranks never run as if alone. */
const SIZE_VARIABLES = ['OMPI_COMM_WORLD_SIZE', 'PMI_SIZE', 'SLURM_STEP_NUM_TASKS'];
const LAUNCHERS = /^(mpirun|mpiexec|orterun|orted|prterun|prted)\b/;

/** How many ranks were started: 1 without a launcher, and undefined under one that does not say. */
export function launchedRanks(env = process.env): number | undefined {
  return SIZE_VARIABLES.map((name) => Number(env[name])).find((size) => size > 0) ?? (env.PMIX_RANK ? undefined : 1);
}

/** How many of the ranks are on this machine. */
export const localRanks = (env = process.env): number => Math.max(1, Number(env.OMPI_COMM_WORLD_LOCAL_SIZE) || 1);

const statusOf = (pid: number, field: string): string =>
  new RegExp(`^${field}:\\s*(.*)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? '';

const bitsIn = (mask: string): number =>
  BigInt(`0x${mask.replaceAll(',', '')}`)
    .toString(2)
    .replaceAll('0', '').length;

/** The nearest of Open MPI's launchers above this process, and the number of cores that it has to share out. */
export function findLauncher(): { readonly pid: number; readonly path: string; readonly cores: number } | undefined {
  try {
    for (let pid = process.ppid; pid > 0; pid = Number(statusOf(pid, 'PPid'))) {
      if (LAUNCHERS.test(statusOf(pid, 'Name')))
        return { pid, path: readlinkSync(`/proc/${pid}/exe`), cores: bitsIn(statusOf(pid, 'Cpus_allowed')) };
    }
  } catch {
    // The system has no /proc, or hides the launcher.
  }
  return undefined;
}

/** Where to look for Open MPI's library, in order. A name without a folder is left to the system's loader. */
export function mpiLibraries(env = process.env): string[] {
  if (env.MILLRACE_MPI_LIBRARY) return [env.MILLRACE_MPI_LIBRARY];
  const launcher = findLauncher()?.path;
  const beside = launcher ? ['lib', 'lib64'].map((name) => posix.join(launcher, '../..', name)) : [];
  const folders = new Set([env.OMPI_LIBDIR_LOC, ...beside].filter((folder) => folder));
  return [...[...folders].map((folder) => `${folder}/libmpi.so.40`), 'libmpi.so.40', 'libmpi.so'];
}
