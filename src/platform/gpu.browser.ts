import { StatusError } from '../core/status.js';
import type * as node from './gpu.js';

export const findWebGpu: typeof node.findWebGpu = async () => {
  if (navigator.gpu) return navigator.gpu;
  throw new StatusError('UNAVAILABLE', 'this browser has no WebGPU, or the page is not from https or localhost');
};
