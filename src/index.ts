/// <reference lib="esnext.disposable" preserve="true" />

/** @internal */
import './ops/index.js';
import { openRemoteSession, resetCluster } from './distribute/remote/session.js';
import { remoteTargets } from './session/target.js';

remoteTargets.open = openRemoteSession;
remoteTargets.reset = resetCluster;

export type { DType } from './core/dtype.js';
export type { LimitOptions } from './core/limits.js';
export type { Literal, TensorLike } from './core/literal.js';
export type { PartialShape, Shape, TensorSpec } from './core/shape.js';
export { StatusError, type StatusCode } from './core/status.js';
export { Tensor } from './core/tensor.js';
export type { Complex, Nested, Scalar, TensorBytes, TensorData } from './core/tensor.js';
export { fill, ones, onesLike, tensor, zeros, zerosLike } from './eager/create.js';
export type { FillOptions, Layout, TensorOptions } from './eager/create.js';
export { executeOp, type Input } from './eager/execute.js';
export { inferShapes } from './eager/infer-shapes.js';
export type { Ops } from './eager/generated/ops.js';
export { ops } from './eager/ops.js';
export { withDevice } from './eager/scope.js';
export { GradientTape, type GradientOptions, type TapeOptions } from './eager/tape.js';
export type { Gradient, IndexedSlices } from './kernel/gradient.js';
export { Variable, type VariableOptions } from './eager/variable.js';
export { listDevices } from './runtime/devices/placement.js';
export { loadPlugin } from './runtime/devices/plugin.js';
export { configure, type BackendName, type Configuration } from './platform/settings.js';
export { diffAttrValues, diffGraphDefs } from './graph/diff.js';
export type { GraphInput, OperationOptions } from './graph/add-operation.js';
export { Graph } from './graph/graph.js';
export type { ImportOptions, ImportResults } from './graph/import.js';
export type { FunctionOptions, GraphFunction } from './graph/to-function.js';
export type { Consumer, Operation, Output } from './graph/operation.js';
export type { RunPlan } from './graph/prune.js';
export type { Callable } from './session/callable.js';
export type { AsyncRunOptions, RunOptions, SessionOptions } from './session/options.js';
export type { Feeds } from './session/feeds.js';
export type { PartialRun } from './session/partial-run.js';
export type { PartialRunStep } from './session/ledger.js';
export { Session, type RunRequest } from './session/session.js';
export type { ConnectionOptions, ResetOptions, TlsOptions } from './session/target.js';
export type { CheckpointReader } from './formats/checkpoint/reader.js';
export type { Attr, Attrs, FunctionAttr } from './proto/op-def.js';
export type { ReadOptions } from './model/arrival.js';
export type { ModelFunction } from './model/functions.js';
export { loadGraph, loadMetaGraph, openCheckpoint, type LoadOptions, type MetaGraphOptions } from './model/load.js';
export { saveSavedModel } from './model/export.js';
export type { SaveOptions } from './model/save.js';
export { loadSavedModel, type SavedModel, type SavedModelOptions } from './model/saved-model.js';
export type { Signature, SignatureInputs, SignatureOutputs } from './model/signature.js';
export { trace } from './model/trace.js';
export type { DownloadProgress } from './platform/download.js';
export type { Place } from './platform/place.js';
export type { Permissions } from './platform/sandbox.js';
