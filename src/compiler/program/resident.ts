import type { Block } from '../../codegen/backend.js';
import type { Elements } from '../../core/dtype.js';
import { Storage } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';

class Download extends Storage {
  constructor(readonly read: () => Elements) {
    super();
  }
}

/**
 * A variable's copy in a back end's memory, where programs read it and update it. After an update the variable
 * holds a tensor whose elements are fetched from here only if someone wants them.
 */
export class Resident {
  readonly lanes: Lanes;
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
    const fits = this.lanes.write(this.cell.peek(), INT64_INPUT_BOUND);
    this.#version = fits ? this.cell.version : -1;
    return fits;
  }

  /** To be called before the block is changed. */
  prepareUpdate(): void {
    if (this.cell.isShared) this.#settle();
  }

  /** Makes what the block now holds the variable's value. */
  commitUpdate(): void {
    const { dtype, shape } = this.cell.peek();
    this.#lent = Tensor.wrap(dtype, shape, new Download(() => this.lanes.read(dtype, shape).elements));
    this.cell.adopt(this.#lent);
    // An int64 may have grown past what an input may be, so it is checked again.
    this.#version = dtype === 'int64' ? -1 : this.cell.version;
  }

  #settle(): void {
    void this.#lent?.elements;
    this.#lent = undefined;
  }

  free(): void {
    this.#settle();
    this.block.free();
  }
}
