import './ops/index.js';

export type { DType } from './core/dtype.js';
export type { TensorLike } from './core/literal.js';
export type { PartialShape, Shape, TensorSpec } from './core/shape.js';
export { StatusError, type StatusCode } from './core/status.js';
export { Tensor } from './core/tensor.js';
export { fill, ones, onesLike, tensor, zeros, zerosLike } from './eager/create.js';
export type { FillOptions, Layout, TensorOptions } from './eager/create.js';
export { executeOp, type Input } from './eager/execute.js';
export { inferShapes } from './eager/infer-shapes.js';
export type { Ops } from './eager/generated/ops.js';
export { ops } from './eager/ops.js';
export { withDevice } from './eager/scope.js';
export { Variable, type VariableOptions } from './eager/variable.js';
export { listDevices } from './runtime/devices/placement.js';
export { loadPlugin } from './runtime/devices/plugin.js';
export { configure, type BackendName, type Configuration } from './platform/settings.js';
