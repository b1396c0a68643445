// A `GPUDevice` that runs no shader. It writes and copies buffers, records what it is asked, and holds its user to
// WebGPU's rules for bindings and lifetimes.
import assert from 'node:assert/strict';

class FakeBuffer {
  isDestroyed = false;

  constructor({ size, usage }) {
    Object.assign(this, { size, usage, bytes: new Uint8Array(size) });
  }

  destroy() {
    this.isDestroyed = true;
  }

  async mapAsync() {
    if (this.isDestroyed) throw new Error('the buffer is destroyed');
  }

  getMappedRange(offset, length) {
    return this.bytes.slice(offset, offset + length).buffer;
  }

  unmap() {}
}

export class FakeDevice {
  limits = {
    maxBufferSize: 2 ** 22,
    maxStorageBufferBindingSize: 2 ** 21,
    maxStorageBuffersPerShaderStage: 8,
    maxComputeWorkgroupsPerDimension: 100,
  };
  buffers = [];
  shaders = [];
  /** For each submission, its dispatches. */
  submissions = [];
  /** By filter: what the next error scope reports. */
  errors = {};
  onDispatch = () => {};
  #scopes = [];
  #lose;
  lost = new Promise((resolve) => (this.#lose = resolve));

  queue = {
    writeBuffer: (buffer, offset, words) =>
      buffer.bytes.set(new Uint8Array(words.buffer, words.byteOffset, words.byteLength), offset),
    submit: ([commands]) => {
      this.submissions.push([]);
      for (const command of commands) command();
    },
  };

  get liveBytes() {
    return this.buffers.reduce((sum, { size, isDestroyed }) => sum + (isDestroyed ? 0 : size), 0);
  }

  destroy() {
    for (const buffer of this.buffers) buffer.destroy();
    this.#lose({ reason: 'destroyed', message: '' });
  }

  createBuffer(descriptor) {
    assert.ok(descriptor.size <= this.limits.maxStorageBufferBindingSize);
    return this.buffers[this.buffers.push(new FakeBuffer(descriptor)) - 1];
  }

  createShaderModule({ code }) {
    this.shaders.push(code);
    return code;
  }

  createBindGroupLayout({ entries }) {
    assert.ok(entries.length - 1 <= this.limits.maxStorageBuffersPerShaderStage, 'too many storage buffers');
    return entries.map(({ buffer }) => buffer.type);
  }

  createPipelineLayout = ({ bindGroupLayouts }) => bindGroupLayouts[0];
  createComputePipeline = ({ compute }) => compute.module;

  createBindGroup({ layout, entries }) {
    const buffers = entries.map(({ resource }) => resource.buffer);
    assert.equal(buffers.length, layout.length);
    buffers.forEach((buffer, i) => {
      const isAlone = buffers.filter((other) => other === buffer).length === 1;
      assert.ok(layout[i] !== 'storage' || isAlone, 'a buffer that is written is bound twice');
    });
    return buffers;
  }

  createCommandEncoder() {
    const commands = [];
    const record = (buffers, action) =>
      commands.push(() => {
        assert.ok(!buffers.some((buffer) => buffer.isDestroyed), 'a destroyed buffer was submitted');
        action();
      });
    const dispatch = {};
    const pass = {
      setPipeline: (code) => (dispatch.code = code),
      setBindGroup: (_, buffers) => (dispatch.buffers = buffers),
      dispatchWorkgroups: (...counts) => {
        assert.ok(Math.max(...counts) <= this.limits.maxComputeWorkgroupsPerDimension);
        const made = { ...dispatch, counts };
        record(made.buffers, () => this.submissions.at(-1).push(made) && this.onDispatch(made));
      },
      end() {},
    };
    return {
      beginComputePass: () => pass,
      copyBufferToBuffer: (source, from, target, to, length) =>
        record([source, target], () => target.bytes.set(source.bytes.subarray(from, from + length), to)),
      finish: () => commands,
    };
  }

  pushErrorScope(filter) {
    this.#scopes.push(filter);
  }

  async popErrorScope() {
    const filter = this.#scopes.pop();
    const message = this.errors[filter];
    delete this.errors[filter];
    return message ? { message } : null;
  }
}
