import type { DType } from '../core/dtype.js';
import { extractRun } from '../core/movement.js';
import type { PartialShape } from '../core/shape.js';
import { failedPrecondition, type StatusError } from '../core/status.js';
import { DeviceStorage, ResidentStorage, Storage } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import { noteWeight } from './weights.js';

export const copyOf = (tensor: Tensor): Tensor => extractRun(tensor, 0, tensor.shape);

const notInitialized = (name: string): StatusError => failedPrecondition(`variable '${name}' is not initialized`);

/** Stands for the elements of a variable that has none yet, for a kernel that need not read them. */
export class NoValue extends Storage {
  constructor(readonly name: string) {
    super();
  }

  read(): never {
    throw notInitialized(this.name);
  }
}

/** Fetches a weight that is still in its file, so that the tensor can outlive its model. */
export function fetched(tensor: Tensor): Tensor {
  if (tensor.storage instanceof DeviceStorage) return tensor;
  void tensor.elements;
  noteWeight(tensor);
  return tensor;
}

/** The tensor that an edge carries: on a reference edge, the value now. */
export const dereferenced = (value: Tensor | VariableCell): Tensor => (value instanceof Tensor ? value : value.read());

/** Counts the changes to any variable, and to what any handle names. While it stands still, none needs looking at. */
export const stateChanges = { count: 0 };

let cellsCreated = 0;

/** The state of a resource or reference variable. Its buffer is copied on write once a read has let it escape. */
export class VariableCell {
  /** Its place in the one order in which variables are locked. */
  readonly rank = cellsCreated++;
  /** Set by sparse access: `snapshot` then copies, so that scatters never have to. */
  copyOnRead = false;
  /** How many hold its lock, or -1 while one holds it exclusively. */
  lockHolders = 0;
  #version = 0;
  #dtype: DType;
  #value: Tensor | undefined;
  #shared = false;

  constructor(
    readonly name: string,
    dtype: DType,
    /** What a reference variable's first value is checked against. */
    readonly declaredShape: PartialShape = null,
  ) {
    this.#dtype = dtype;
  }

  /** Rises with every change, so that compiled code can tell whether the value that it folded in still holds. */
  get version(): number {
    return this.#version;
  }

  get dtype(): DType {
    return this.#dtype;
  }

  get isInitialized(): boolean {
    return this.#value !== undefined;
  }

  /** The value, for a caller that keeps nothing of it past the next change, as a gather does. */
  peek(): Tensor {
    if (!this.#value) throw notInitialized(this.name);
    return this.#value;
  }

  /** As `peek`, but an unset variable fails only when its elements are read. */
  peekLazily(): Tensor {
    return this.#value ?? Tensor.wrap(this.dtype, [0], new NoValue(this.name));
  }

  /** The value, which no later update will change. */
  read(): Tensor {
    return fetched(this.share());
  }

  /** As `read`, for a holder that ends with the variable's model: a weight may stay in its file. */
  share(): Tensor {
    this.#shared = true;
    return this.peek();
  }

  /** As `read`, but in copy-on-read mode it leaves the buffer to the variable. */
  snapshot(): Tensor {
    return this.copyOnRead ? copyOf(this.peek()) : this.read();
  }

  /** Shares `value` and leaves its elements alone: they may still be in a file. */
  assign(value: Tensor): void {
    this.#dtype = value.dtype;
    this.#value = value;
    this.#shared = true;
    this.#version = ++stateChanges.count;
  }

  /** Whether anyone else may hold the value. */
  get isShared(): boolean {
    return this.#shared;
  }

  /** As `assign`, for a value that nobody else holds. */
  adopt(value: Tensor): void {
    this.assign(value);
    this.#shared = false;
  }

  /** The value with a buffer of its own, for the caller to change in place. */
  writable(): Tensor {
    if (this.#shared) this.#value = copyOf(this.peek());
    this.#shared = false;
    this.#version = ++stateChanges.count;
    return this.peek();
  }

  /**
   * As `peek`, or `writable` if `toChange`, but a value in a back end's memory is not copied out for a few of its rows.
   * That memory may be freed, so nothing of the result may be kept, or handed to a user's code.
   */
  borrow(toChange = false): Tensor {
    const { dtype, shape, storage } = this.peek();
    if (storage instanceof ResidentStorage && !(toChange && this.#shared))
      return Tensor.wrap(dtype, shape, storage.lend(toChange));
    return toChange ? this.writable() : this.peek();
  }

  held(): unknown {
    return this.#value;
  }

  /** Drops the value, when the variable is deleted. */
  release(): void {
    this.#value = undefined;
    this.#version = ++stateChanges.count;
  }
}
