// What the tests of the WebGPU plug-in share, whether its device is real or not.
import assert from 'node:assert/strict';

export const GPU = '/device:GPU:0';
export const GPU_NAME = `/job:localhost/replica:0/task:0${GPU}`;

/** Has the plug-in find `gpu` as a browser's, or none. */
export function offerWebGpu(gpu) {
  Object.defineProperty(globalThis, 'navigator', { value: { gpu }, configurable: true });
}

export const offerDevice = (device) =>
  offerWebGpu({ requestAdapter: async () => ({ limits: device.limits, requestDevice: async () => device }) });

/** Counts the calls of an object's method. */
export function countCalls(object, method) {
  const counter = { count: 0 };
  const original = object[method];
  object[method] = function (...args) {
    counter.count++;
    return original.apply(this, args);
  };
  return counter;
}

/** Gives what `run` gives for these options, and the kinds of the steps that ran on the GPU and on the host. */
export async function observed(run) {
  const [onGpu, onHost] = [[], []];
  const observe = ({ device, kind }) => {
    if (device) assert.equal(device, GPU_NAME);
    if (!['Const', 'Identity', 'NoOp', 'VarHandleOp'].includes(kind)) (device ? onGpu : onHost).push(kind);
  };
  return { results: await run({ observe }), onGpu, onHost };
}
