// Keeps the newest version of a model ready to answer.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as tf from 'millrace';

/** The first call reads the weights and compiles, and so finds a damaged file before any client does. */
async function warmUp(serve) {
  const zeros = Object.entries(serve.inputs).map(([name, { dtype, shape }]) => [
    name,
    tf.zeros(shape?.map((size) => (size < 0 ? 1 : size)) ?? [], { dtype }),
  ]);
  await serve.runAsync(Object.fromEntries(zeros)).catch((error) => {
    // Zeros and empty strings are not valid input for every model.
    if (error.code !== 'INVALID_ARGUMENT') throw error;
  });
}

export class Versions {
  #folder;
  #current;

  /** `folder` holds SavedModels in folders named 1, 2, 3 and so on. */
  constructor(folder) {
    this.#folder = folder;
  }

  /** Swaps in the version with the highest number, unless that is being served. One that fails changes nothing. */
  async refresh() {
    const names = (await readdir(this.#folder)).filter((name) => /^\d+$/.test(name));
    const version = names.sort((a, b) => a - b).at(-1);
    if (version === undefined) throw new Error(`${this.#folder} has no folder with a number for its name`);
    if (version === this.#current?.version) return undefined;
    const model = await tf.loadSavedModel(join(this.#folder, version));
    try {
      if (!model.signatures.serving_default) throw new Error(`version ${version} has no serving_default`);
      await warmUp(model.signatures.serving_default);
    } catch (error) {
      model.close();
      throw error;
    }
    await this.#replace({ version, model });
    return version;
  }

  /** New requests go to `next` at once. Those under way finish on the version that they began with. */
  async #replace(next) {
    const old = this.#current?.model;
    this.#current = next;
    await old?.session.closeAsync();
    old?.close();
  }

  async predict(inputs, options) {
    const { version, model } = this.#current;
    return { version, outputs: await model.signatures.serving_default.runAsync(inputs, options) };
  }
}
