// Loads the plug-in on Dawn, from the folder that `.ci/suites/webgpu` has installed it in.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as tf from '../../../dist/index.js';
import { DAWN_OPTIONS } from '../../../dist/platform/gpu.js';
import * as plugin from '../../../dist/webgpu.js';
import { offerDevice } from '../../support/webgpu.js';

const folder = process.env.WEBGPU_DIR;
if (!folder) throw new Error('WEBGPU_DIR must name a folder in which the package webgpu is installed');
const { create } = await import(pathToFileURL(createRequire(join(folder, 'index.js')).resolve('webgpu')));
const dawn = create(DAWN_OPTIONS);

/** Gives the plug-in's `GPUDevice`. It has the least limits that the standard allows, the hardest to keep to. */
export async function loadGpu() {
  const adapter = await dawn.requestAdapter();
  const device = await adapter.requestDevice();
  offerDevice(device);
  await tf.loadPlugin(plugin);
  return device;
}
