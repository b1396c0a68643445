// Which device an eager op runs on.
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { deviceOf, host, isInHostMemory, type Device } from '../runtime/devices/device.js';
import { parseDeviceName, taskOf, type DeviceSpec } from '../runtime/devices/name.js';
import { absentDevice, findDevice, isSoftPlacement } from '../runtime/devices/placement.js';

let scope: { readonly spec: DeviceSpec; device?: Device } | undefined;

/**
 * Runs the ops of `action` on a device, and gives its result. What the name leaves open comes from the enclosing
 * scope. The scope ends when `action` returns, so it does not reach past an `await`.
 */
export function withDevice<T>(name: string, action: () => T): T {
  const outer = scope;
  const spec = { ...outer?.spec, ...parseDeviceName(name) };
  if (typeof action !== 'function') throw invalidArgument('withDevice takes a device name and a function');
  if (Object.keys(spec).length) scope = { spec };
  try {
    return action();
  } finally {
    scope = outer;
  }
}

/** Ops that a kernel calls are not in the scope of the op that it computes. */
export function outsideScope<T>(action: () => T): T {
  const outer = scope;
  scope = undefined;
  try {
    return action();
  } finally {
    scope = outer;
  }
}

/** Soft placement gives up the device, but never the task. */
function resolve(spec: DeviceSpec): Device {
  const device = findDevice(spec) ?? (isSoftPlacement() ? findDevice(taskOf(spec)) : undefined);
  if (!device) throw absentDevice(spec);
  return device;
}

export const scopeDevice = (): Device | undefined => scope && (scope.device ??= resolve(scope.spec));

/**
 * A composite scope takes every op. Otherwise an op runs where its resource lives, or else in its scope, or else where
 * an input is that the host cannot read.
 */
export function chooseDevice(inputs: readonly Tensor[]): Device {
  let device = scopeDevice();
  if (device?.isComposite) return device;
  for (const input of inputs) {
    if (input.dtype === 'resource') return deviceOf(input);
    if (!device && !isInHostMemory(input)) device = deviceOf(input);
  }
  return device ?? host;
}
