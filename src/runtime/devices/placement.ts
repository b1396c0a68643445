// The devices of this process, and which of them a name means.
import { range } from '../../core/shape.js';
import { invalidArgument, type StatusError } from '../../core/status.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { settings } from '../../platform/settings.js';
import { CpuDevice, host, type Device } from './device.js';
import { formatDeviceSpec, matchesSpec, parseDeviceName, type DeviceSpec } from './name.js';

let devices: Device[] | undefined;

function allDevices(): Device[] {
  return (devices ??= [host, ...range((settings().cpuDevices ?? 1) - 1, 1).map((index) => new CpuDevice(index))]);
}

export function registerDevice(device: Device): void {
  allDevices().push(device);
}

export function unregisterDevice(device: Device): void {
  devices = allDevices().filter((other) => other !== device);
}

/** The full names of the CPUs, and of the devices that plug-ins and clusters have added. */
export function listDevices(): string[] {
  return allDevices()
    .filter((device) => !device.isComposite)
    .map((device) => device.name);
}

export const isSoftPlacement = (): boolean => settings().softPlacement ?? true;

/** The first device that fits. CPUs come first, and a name without a job means this process. */
export function findDevice(spec: DeviceSpec): Device | undefined {
  const wanted = { ...spec, job: spec.job ?? host.spec.job };
  return allDevices().find(
    (device) => matchesSpec(device.spec, wanted) && (spec.type !== undefined || !device.isComposite),
  );
}

export const absentDevice = (spec: DeviceSpec): StatusError =>
  invalidArgument(`there is no device ${formatDeviceSpec(spec)}; the devices are ${listDevices().join(', ')}`);

/** The device of this name, even where placement is soft. */
export function requireDevice(name: string): Device {
  const spec = parseDeviceName(name);
  const device = findDevice(spec);
  if (!device) throw absentDevice(spec);
  return device;
}

/** `device` if it has a kernel for `op`, and otherwise the CPU. */
export function deviceWithKernel(device: Device, op: BoundOp): Device {
  if (device.supports(op)) return device;
  if (isSoftPlacement()) return host;
  throw invalidArgument(`${device.name} has no kernel for ${op.type}, and placement is not soft`);
}
