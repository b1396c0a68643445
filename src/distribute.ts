/** @internal */
import './ops/index.js';

export { Mesh } from './distribute/mesh.js';
export { ParallelDevice } from './distribute/parallel-device.js';
export { pickUnusedPort } from './platform/ports.js';
