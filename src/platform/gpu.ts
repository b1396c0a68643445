import { messageOf, StatusError } from '../core/status.js';

/** In a variable, so that neither the type check nor a bundler looks for a package that may not be installed. */
const PACKAGE = 'webgpu';

/** Dawn then clears a workgroup's memory in a loop. A software adapter compiles that six times as quickly. */
export const DAWN_OPTIONS = ['disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension'];

/** Dawn's devices end when this is collected, so it is kept. */
let dawn: GPU | undefined;

/** The runtime's own WebGPU, as Deno has one, or else that of the optional package. */
export async function findWebGpu(): Promise<GPU> {
  const own = (globalThis.navigator as Navigator | undefined)?.gpu;
  if (own) return own;
  try {
    return (dawn ??= ((await import(PACKAGE)) as { create(options: string[]): GPU }).create(DAWN_OPTIONS));
  } catch (cause) {
    const reason = messageOf(cause).split('\n')[0];
    throw new StatusError('UNAVAILABLE', `WebGPU in Node needs \`npm install webgpu\`: ${reason}`, { cause });
  }
}
