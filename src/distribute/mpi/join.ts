// Nothing of MPI is loaded before the first call, and its library only by a process that a launcher started.
import { locate } from '../../core/status.js';
import { launchedRanks } from '../../platform/launcher.js';
import type { Channel } from './channel.js';
import type { Group } from './group.js';

let opened: Promise<Channel | undefined> | undefined;

async function openChannel(): Promise<Channel | undefined> {
  const launched = launchedRanks();
  if (launched === 1) return undefined;
  const [{ OpenMpi }, { Channel }] = await Promise.all([import('../../platform/open-mpi.js'), import('./channel.js')]);
  try {
    return new Channel(new OpenMpi(launched));
  } catch (error) {
    throw locate(error, 'joinMpi');
  }
}

/** The group of the processes that `mpirun` started. Without `mpirun` it is this process alone, and needs no MPI. */
export async function joinMpi(): Promise<Group> {
  const [{ Group }, channel] = await Promise.all([import('./group.js'), (opened ??= openChannel())]);
  return new Group(channel);
}
