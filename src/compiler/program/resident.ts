import type { Block } from '../../codegen/backend.js';
import type { Elements } from '../../core/dtype.js';
import { LazyStorage, ResidentStorage } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';

/**
 * A variable's copy in a back end's memory, where programs read it and update it. After an update the variable
 * holds a tensor whose elements are fetched from here only if someone wants them.
 */
export class Resident {
  readonly lanes: Lanes;
  /** Rises whenever the block is written to. */
  writes = 0;
  /** The version of the variable that the block holds. */
  #version = -1;
  /** The tensor that may still be relying on the block. */
  #lent: Tensor | undefined;

  constructor(
    readonly cell: VariableCell,
    readonly block: Block,
  ) {
    this.lanes = new Lanes(block.words);
  }

  /** Brings the block up to date. Gives false if an int64 does not fit. */
  upload(): boolean {
    if (this.#version === this.cell.version) return true;
    this.#settle();
    this.writes++;
    const fits = this.lanes.write(this.cell.peek(), INT64_INPUT_BOUND);
    this.#version = fits ? this.cell.version : -1;
    return fits;
  }

  /** To be called before the block is changed. */
  prepareUpdate(): void {
    this.writes++;
    if (this.cell.isShared) this.#settle();
  }

  /** Leaves the variable a value of its own, so that an update may be left half done. */
  detach(): void {
    this.#settle();
    this.#version = -1;
  }

  /** Makes what the block now holds the variable's value. */
  commitUpdate(): void {
    const { dtype, shape } = this.cell.peek();
    const read = (): Elements => this.lanes.read(dtype, shape).elements;
    const storage = dtype === 'float32' ? new ResidentStorage(read, this.#lend) : new LazyStorage(read);
    this.#lent = Tensor.wrap(dtype, shape, storage);
    this.cell.adopt(this.#lent);
    // An int64 may have grown past what an input may be, so it is checked again.
    this.#version = dtype === 'int64' ? -1 : this.cell.version;
  }

  readonly #lend = (toChange: boolean): Float32Array => {
    if (toChange) {
      this.prepareUpdate();
      this.commitUpdate();
    }
    return this.lanes.floats;
  };

  #settle(): void {
    void this.#lent?.elements;
    this.#lent = undefined;
  }

  free(): void {
    this.#settle();
    this.block.free();
  }
}

/** Tells a run that was left whether its variables are still as it had them. */
export class UpdateWatch {
  #writes: number[];
  readonly #versions: number[];

  constructor(
    private readonly used: readonly Resident[],
    private readonly updated: readonly Resident[],
  ) {
    this.#writes = used.map(({ writes }) => writes);
    this.#versions = updated.map(({ cell }) => cell.version);
  }

  /** A variable that is only read may have moved on, so long as its block has not. */
  get isUndisturbed(): boolean {
    return (
      this.used.every(({ writes }, i) => writes === this.#writes[i]) &&
      this.updated.every(({ cell }, i) => cell.version === this.#versions[i])
    );
  }

  /** To be called before the run changes the blocks. */
  begin(mayBeLeft: boolean): void {
    for (const resident of this.updated) {
      resident.prepareUpdate();
      if (mayBeLeft) resident.detach();
    }
    this.#writes = this.used.map(({ writes }) => writes);
  }
}
