/// <reference lib="esnext.disposable" preserve="true" />

/** @internal */
import './ops/index.js';

export { batches, type Batch, type BatchOptions, type StreamOptions } from './train/batches.js';
export { Checkpoints, type CheckpointOptions, type Checkpointed } from './train/checkpoints.js';
export * as layers from './train/layers/index.js';
export type { Activation } from './train/layers/activations.js';
export type { CallOptions, Layer, Network } from './train/layers/layer.js';
export * as losses from './train/losses.js';
export { Adam, SGD, type AdamOptions, type SGDOptions } from './train/optimizers.js';
export type { Optimizer, OptimizerOptions } from './train/optimizer.js';
export { SummaryWriter } from './train/summary-writer.js';
