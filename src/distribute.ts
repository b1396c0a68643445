/// <reference lib="esnext.disposable" preserve="true" />

/** @internal */
import './ops/index.js';

export { Mesh } from './distribute/mesh.js';
export type { Group, Reduction } from './distribute/mpi/group.js';
export { joinMpi } from './distribute/mpi/join.js';
export { ParallelDevice } from './distribute/parallel-device.js';
export { connectToCluster, type Cluster, type ClusterOptions, type ClusterSpec } from './distribute/remote/cluster.js';
export { pickUnusedPort } from './platform/ports.js';
