import { RecentlyUsed } from '../core/recently-used.js';
import { range } from '../core/shape.js';
import type { Shader } from './wgsl/shader.js';

/** The flag `GPUShaderStage.COMPUTE`. */
const COMPUTE = 4;
const MAX_PIPELINES = 2048;

export interface Pipeline {
  readonly pipeline: GPUComputePipeline;
  readonly layout: GPUBindGroupLayout;
}

/** Compiles each shader once, for all sessions and eager ops. */
export class Pipelines {
  readonly #byCode = new RecentlyUsed<string, Pipeline>(MAX_PIPELINES);

  constructor(private readonly device: GPUDevice) {}

  of(shader: Shader): Pipeline {
    return this.#byCode.get(shader.code, () => this.#create(shader));
  }

  #create({ code, reads, writes, checksIndices }: Shader): Pipeline {
    const { device } = this;
    const types: GPUBufferBindingType[] = [
      ...range(reads).map(() => 'read-only-storage' as const),
      ...range(writes + Number(checksIndices)).map(() => 'storage' as const),
      'uniform',
    ];
    const layout = device.createBindGroupLayout({
      entries: types.map((type, binding) => ({ binding, visibility: COMPUTE, buffer: { type } })),
    });
    const pipeline = device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: { module: device.createShaderModule({ code }), entryPoint: 'main' },
    });
    return { pipeline, layout };
  }
}
