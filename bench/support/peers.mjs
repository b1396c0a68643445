// The runtimes that Millrace is compared with.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readCase } from './cases.mjs';
import { benchFile, resultOf, startPython } from './processes.mjs';

export const PEERS = {
  tensorflow: { title: 'TensorFlow', trains: true },
  xla: { title: 'XLA', trains: true },
  litert: { title: 'LiteRT' },
  'onnxruntime-node': { title: 'ONNX Runtime', isOnnx: true },
  'onnxruntime-web': { title: 'ONNX Runtime Web', isOnnx: true },
};

/** Waking a second thread can cost more than it gains in a call this short. */
const QUICK_MS = 3;

export class Peers {
  /** TensorFlow's thread count is fixed for a process, so there is one for each. */
  #pythons = new Map();

  constructor(threads, seconds) {
    Object.assign(this, { threads, seconds });
  }

  /** Gives `{ ms }` or `{ error }`; or nothing, for a case that trains and a peer that does not. */
  async time(engine, folder) {
    if (readCase(folder).runs.length > 1 && !PEERS[engine].trains) return undefined;
    const result = await this.#timeOn(this.threads, engine, folder);
    if (this.threads === 1 || !(result.ms < QUICK_MS)) return result;
    const alone = await this.#timeOn(1, engine, folder);
    return alone.ms < result.ms ? alone : result;
  }

  async #timeOn(threads, engine, folder) {
    const { seconds } = this;
    if (PEERS[engine].isOnnx) {
      if (!existsSync(join(folder, 'model.onnx'))) return { error: 'no model.onnx: see bench/models/to_onnx.py' };
      return resultOf(process.execPath, [benchFile('engines/onnxruntime.mjs'), folder, seconds, threads, engine]);
    }
    if (!this.#pythons.has(threads)) this.#pythons.set(threads, startPython('engines/tensorflow_engines.py', threads));
    return this.#pythons.get(threads).ask({ folder, engine, seconds });
  }

  close() {
    for (const python of this.#pythons.values()) python.close();
  }
}
