import { spawnSync } from 'node:child_process';

/** For Open MPI 4 and 5: ranks talk through shared memory alone. */
const ON_THIS_MACHINE = {
  OMPI_MCA_pml: 'ob1',
  OMPI_MCA_btl: 'self,vader',
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
};

const SHARING_CORES = ['--oversubscribe', '--bind-to', 'none', '--mca', 'mpi_yield_when_idle', '1'];

/** Runs Node with `args` as `ranks` processes, from the repository's root. `MPIRUN` names the launcher. */
export function mpirun(ranks, args, { env = {}, flags = SHARING_CORES } = {}) {
  const job = spawnSync(process.env.MPIRUN ?? 'mpirun', [...flags, '-np', ranks, process.execPath, ...args], {
    cwd: new URL('../../../', import.meta.url),
    env: { ...process.env, ...ON_THIS_MACHINE, ...env },
    encoding: 'utf8',
    timeout: 300_000,
  });
  if (job.error) throw job.error;
  return job;
}
