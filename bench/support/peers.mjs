// The runtimes that Millrace is compared with.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readCase } from './cases.mjs';
import { startOnnxRuntime, startPython } from './processes.mjs';
import { inTurns, median } from './timing.mjs';

export const PEERS = {
  tensorflow: { title: 'TensorFlow', trains: true },
  xla: { title: 'XLA', trains: true },
  litert: { title: 'LiteRT' },
  'onnxruntime-node': { title: 'ONNX Runtime', isOnnx: true },
  'onnxruntime-web': { title: 'ONNX Runtime Web', isOnnx: true },
};

/** Waking a second thread can cost more than it gains in a call this short. */
const QUICK_MS = 3;
const TURNS = 7;

export class Peers {
  /** TensorFlow's thread count is fixed for a process, so there is one for each. */
  #pythons = new Map();
  #onnxRuntimes = [];

  constructor(threads, seconds) {
    Object.assign(this, { threads, seconds });
  }

  /**
   * `timeOurs` takes seconds, and gives `{ ms }`. Each of `theirs` is `{ ms }` or `{ error }`; or nothing, for a case that
   * trains and a peer that does not.
   */
  async compare(timeOurs, engines, folder) {
    const trains = readCase(folder).runs.length > 1;
    await timeOurs(this.seconds / 2);
    const peers = [];
    for (const engine of engines) peers.push(trains && !PEERS[engine].trains ? {} : await this.#warmUp(engine, folder));
    const timers = [timeOurs, ...peers.flatMap(({ ways = [] }) => ways)];
    const times = await inTurns(
      timers.map((time) => async () => (await time(this.seconds / TURNS)).ms),
      TURNS,
    );
    await Promise.all(this.#onnxRuntimes.splice(0).map((child) => child.close()));
    const fastest = (ways) => ({ ms: Math.min(...ways.map((time) => median(times[timers.indexOf(time)]))) });
    return {
      ours: fastest([timeOurs]),
      theirs: peers.map(({ ways, error }) => (error ? { error } : ways && fastest(ways))),
    };
  }

  /** Gives `{ ways }`, a timer for each number of threads that is worth a try, or `{ error }`. */
  async #warmUp(engine, folder) {
    if (PEERS[engine].isOnnx && !existsSync(join(folder, 'model.onnx')))
      return { error: 'no model.onnx: see bench/models/to_onnx.py' };
    const ways = [];
    for (const threads of new Set([this.threads, 1])) {
      const time = this.#timerOf(engine, folder, threads);
      const { ms, error } = await time(this.seconds / 2);
      if (error) return { error };
      ways.push(time);
      if (ms >= QUICK_MS) break;
    }
    return { ways };
  }

  #timerOf(engine, folder, threads) {
    if (PEERS[engine].isOnnx) {
      const child = startOnnxRuntime(folder, threads, engine);
      this.#onnxRuntimes.push(child);
      return (seconds) => child.ask({ seconds });
    }
    if (!this.#pythons.has(threads)) this.#pythons.set(threads, startPython('engines/tensorflow_engines.py', threads));
    return (seconds) => this.#pythons.get(threads).ask({ folder, engine, seconds });
  }

  close() {
    for (const python of this.#pythons.values()) python.close();
  }
}
