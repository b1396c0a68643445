import './ops/index.js';

export type { DType } from './core/dtype.js';
export type { PartialShape, Shape, TensorSpec } from './core/shape.js';
export { StatusError, type StatusCode } from './core/status.js';
export { Tensor } from './core/tensor.js';
export { executeOp } from './eager/execute.js';
export { configure, type BackendName, type Configuration } from './platform/settings.js';
