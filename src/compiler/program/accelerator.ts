// The hook through which a device other than the host takes clusters, once they are lowered to primitives.
import type { Blueprint } from './layout.js';
import type { Program } from './program.js';
import type { Workspace } from './workspace.js';

export type Executable = Pick<
  Program,
  'build' | 'run' | 'runInPieces' | 'free' | 'isBrief' | 'usesVariables' | 'stepCount'
>;

/** Takes the place of a workspace. */
export interface Accelerator extends Pick<Workspace, 'gates'> {
  programOf(blueprint: Blueprint): Executable;
}
