import { invalidArgument, locate, notFound, StatusError } from '../../core/status.js';
import { findOpDef } from '../../kernel/registry.js';
import { importFile } from '../../platform/modules.js';
import { Device } from './device.js';
import { findDevice, registerDevice } from './placement.js';
import { PluginDevice, type PluginDevices } from './plugin-device.js';

/** The default export of a plug-in's module. `B` is its own type of buffer. */
export type Plugin<B = unknown> = () => PluginDevices<B> | Promise<PluginDevices<B>>;

const MAX_DEVICES = 1024;
const loads = new WeakMap<object, Promise<void>>();

function checkDevices(devices: PluginDevices<unknown>): void {
  const { type, count, kernels } = devices ?? {};
  if (typeof type !== 'string' || !/^[A-Z][A-Z0-9_]*$/.test(type)) {
    throw invalidArgument(`its type must be a word in capitals, such as 'GPU', but is '${String(type)}'`);
  }
  if (!Number.isInteger(count) || count < 0 || count > MAX_DEVICES) {
    throw invalidArgument(`its count must be a whole number from 0 to ${MAX_DEVICES}, but is ${String(count)}`);
  }
  for (const name of ['upload', 'download', 'free'] as const) {
    if (typeof devices[name] !== 'function') throw invalidArgument(`its '${name}' must be a function`);
  }
  if (typeof kernels !== 'object' || kernels === null) throw invalidArgument("its 'kernels' must be an object");
  for (const [op, kernel] of Object.entries(kernels)) {
    if (!findOpDef(op)) throw notFound(`it has a kernel for '${op}', but there is no such op`);
    if (typeof kernel !== 'function') throw invalidArgument(`its kernel for ${op} must be a function`);
  }
  checkTypeIsFree(type);
}

function checkTypeIsFree(type: string): void {
  if (type === 'CUSTOM' || findDevice({ type }))
    throw new StatusError('ALREADY_EXISTS', `device type ${type} is taken`);
}

async function register<B>(plugin: Plugin<B>): Promise<void> {
  const devices = await plugin();
  // Millrace's own plug-ins give a whole device, which can take clusters from the compiler.
  if (devices instanceof Device) {
    checkTypeIsFree(devices.spec.type!);
    return registerDevice(devices);
  }
  checkDevices(devices as PluginDevices<unknown>);
  for (let index = 0; index < devices.count; index++) registerDevice(new PluginDevice(devices, index));
}

/**
 * Adds a plug-in's devices and kernels to this process, for good. It takes the module, its default export or the path of
 * its file. A file that only defines ops needs no default export. Loading a plug-in again does nothing.
 */
export async function loadPlugin<B>(source: { readonly default: Plugin<B> } | Plugin<B> | string | URL): Promise<void> {
  const isFile = typeof source === 'string' || source instanceof URL;
  const module = (isFile ? await importFile(source) : source) as { default?: Plugin<B> } | Plugin<B> | null;
  const plugin = typeof module === 'function' ? module : module?.default;
  // Such a module has done its work by being imported: it defines ops.
  if (isFile && plugin === undefined) return;
  try {
    if (typeof plugin !== 'function') throw invalidArgument('its default export must be a function');
    if (!loads.has(plugin)) loads.set(plugin, register(plugin));
    await loads.get(plugin);
  } catch (error) {
    if (typeof plugin === 'function') loads.delete(plugin);
    throw locate(error, isFile ? `plug-in ${String(source)}` : 'plug-in');
  }
}
