// Loads the plug-in on Dawn, from the folder that `.ci/suites/webgpu` has installed it in.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as tf from '../../../dist/index.js';
import * as plugin from '../../../dist/webgpu.js';

const folder = process.env.WEBGPU_DIR;
if (!folder) throw new Error('WEBGPU_DIR must name a folder in which the package webgpu is installed');
const { create } = await import(pathToFileURL(createRequire(join(folder, 'index.js')).resolve('webgpu')));
const dawn = create([]);

/** Gives the plug-in's `GPUDevice`. It has the least limits that the standard allows, the hardest to keep to. */
export async function loadGpu() {
  const adapter = await dawn.requestAdapter();
  const device = await adapter.requestDevice();
  const gpu = { dawn, requestAdapter: async () => ({ limits: device.limits, requestDevice: async () => device }) };
  Object.defineProperty(globalThis, 'navigator', { value: { gpu }, configurable: true });
  await tf.loadPlugin(plugin);
  return device;
}
