import { locate } from '../../core/status.js';
import { launchedRanks } from '../../platform/launcher.js';
import { OpenMpi } from '../../platform/open-mpi.js';
import { Channel } from './channel.js';
import { Group } from './group.js';

let opened: Promise<Channel | undefined> | undefined;

/** MPI's library is loaded only here, and only by a process that a launcher started. */
async function openChannel(): Promise<Channel | undefined> {
  const launched = launchedRanks();
  try {
    return launched === 1 ? undefined : new Channel(new OpenMpi(launched));
  } catch (error) {
    throw locate(error, 'joinMpi');
  }
}

/** The group of the processes that `mpirun` started. Without `mpirun` it is this process alone, and needs no MPI. */
export async function joinMpi(): Promise<Group> {
  return new Group(await (opened ??= openChannel()));
}
