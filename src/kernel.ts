/// <reference lib="esnext.disposable" preserve="true" />

/** @internal */
import './ops/index.js';

export type { KernelContext } from './kernel/context.js';
export { defineOp, type KernelResults, type OpDefinition } from './kernel/define-op.js';
export type { Reference, ShapeContext, ShapeFunction, ShapeInput } from './kernel/definition.js';
export type { GradientCall, GradientFunction } from './kernel/gradient.js';
export type { VariableLock } from './kernel/variable-lock.js';
export type { VariableView } from './kernel/variable-view.js';
export type { Plugin } from './runtime/devices/plugin.js';
export type { BufferSpec, DeviceContext, DeviceKernel, PluginDevices } from './runtime/devices/plugin-device.js';
