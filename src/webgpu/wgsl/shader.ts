// One nest as one compute shader. Its text holds sizes and strides, and never a name or a number from a model.
import { coalesced, type Nest } from '../../codegen/kernels/nest.js';
import { range } from '../../core/shape.js';
import { functionsFor } from './functions.js';
import { tiledProduct } from './product.js';
import { elementWise, reduction } from './reduction.js';
import { TermWriter, type SlotBinding } from './terms.js';

/** The bindings are the buffers that it reads, those that it writes, any fault flag, and the slots' starts. */
export interface Shader {
  readonly code: string;
  readonly strategy: string;
  readonly reads: number;
  readonly writes: number;
  /** Whether it sets the fault flag for an index that is out of range. */
  readonly checksIndices: boolean;
  readonly workgroups: readonly [number, number];
}

const faultFlag = (binding: number): string => `
@group(0) @binding(${binding}) var<storage, read_write> fault: atomic<u32>;
fn checked(index: u32, limit: u32) -> u32 {
if (index < limit) { return index; }
atomicStore(&fault, 1u);
return 0u;
}`;

export function shaderOf(
  nest: Nest,
  slots: readonly SlotBinding[],
  { reads, writes, maxWorkgroups }: { reads: number; writes: number; maxWorkgroups: number },
): Shader {
  const writer = new TermWriter(coalesced(nest), slots);
  const strategy = nest.reduction ? (tiledProduct(writer) ?? reduction(writer)) : elementWise(writer);
  const checksIndices = nest.terms.some((term) => term.op === 'lookup' && !slots[term.indexSlot].isTrusted);
  const layers = Math.ceil(strategy.workgroups / maxWorkgroups);
  const width = Math.ceil(strategy.workgroups / layers);
  const buffers = range(reads + writes).map(
    (i) => `@group(0) @binding(${i}) var<storage, ${i < reads ? 'read' : 'read_write'}> buffer${i}: array<u32>;`,
  );
  const own = `${buffers.join('\n')}${checksIndices ? faultFlag(buffers.length) : ''}
@group(0) @binding(${buffers.length + Number(checksIndices)}) var<uniform> starts: array<vec4u, ${Math.ceil(slots.length / 4)}>;
${strategy.declarations}
@compute @workgroup_size(${strategy.threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
let workgroup = id.y * ${width}u + id.x;
${layers > 1 ? `if (workgroup >= ${strategy.workgroups}u) { return; }` : ''}
${strategy.body}
}`;
  const code = `${functionsFor(own)}\n${own}\n`;
  return { code, strategy: strategy.name, reads, writes, checksIndices, workgroups: [width, layers] };
}
