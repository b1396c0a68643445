import { locate, StatusError } from '../core/status.js';
import { findWebGpu } from '../platform/gpu.js';

/** A device gets only the least that the standard allows, unless it asks for what its adapter has. */
const RAISED_LIMITS = ['maxBufferSize', 'maxStorageBufferBindingSize', 'maxStorageBuffersPerShaderStage'] as const;

export async function openDevice(): Promise<GPUDevice> {
  const gpu = await findWebGpu();
  try {
    const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
    if (!adapter)
      throw new StatusError('UNAVAILABLE', 'there is no adapter: no GPU, or none with a driver that it can use');
    const requiredLimits = Object.fromEntries(RAISED_LIMITS.map((name) => [name, adapter.limits[name]]));
    return await adapter.requestDevice({ requiredLimits });
  } catch (error) {
    throw locate(error, 'WebGPU', 'UNAVAILABLE');
  }
}
