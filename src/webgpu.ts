// `millrace/webgpu`: the plug-in that adds `GPU:0`.
/// <reference lib="esnext.disposable" preserve="true" />
import type { Plugin } from './runtime/devices/plugin.js';
import { GpuDevice } from './webgpu/device.js';
import { openDevice } from './webgpu/open.js';

/** For `loadPlugin`, which is `UNAVAILABLE` where there is no WebGPU or no adapter. */
const webGpuPlugin = (async () => new GpuDevice(await openDevice())) as unknown as Plugin<unknown>;

export default webGpuPlugin;
