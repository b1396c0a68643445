import type { DType } from '../../core/dtype.js';
import { formatShape, isCompatible, isFullyDefined } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument, type StatusError } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { copyOf } from '../../kernel/variable-cell.js';
import { combineAll } from '../array/combine.js';
import { checkItemCount, joinShapes } from './rows.js';

export interface TensorArrayOptions {
  readonly name: string;
  readonly dtype: DType;
  readonly size: number;
  readonly elementShape: PartialShape;
  /** The first write fixes the shape of all elements. */
  readonly identicalShapes: boolean;
  readonly growable: boolean;
  readonly clearAfterRead: boolean;
  /** A gradient array adds up what is written to one index, and has zeros past its end. */
  readonly isGradient: boolean;
}

/** An index that counts as written. Without a value it stands for zeros. */
interface Slot {
  readonly shape: Shape;
  value?: Tensor;
  wasRead?: boolean;
}

/** TensorFlow 1's mutable array of tensors, in which each index is written once. */
export class TensorArray {
  readonly dtype: DType;
  elementShape: PartialShape;
  growable: boolean;
  /** How many pieces a split wrote; the gradient concatenates as many. */
  splitSize: number | undefined;
  #size: number;
  #slots: Map<number, Slot> | undefined = new Map();
  #hasSums = false;
  readonly #gradients = new Map<string, TensorArray>();

  constructor(private readonly options: TensorArrayOptions) {
    this.dtype = options.dtype;
    this.elementShape = options.elementShape;
    this.growable = options.growable;
    this.#size = checkItemCount(options.size);
  }

  get size(): number {
    this.#open();
    return this.#size;
  }

  get concatSize(): number {
    return (this.options.isGradient ? this.splitSize : undefined) ?? this.size;
  }

  held(): unknown {
    return [this.#slots, this.#gradients];
  }

  refuse(reason: string): StatusError {
    return invalidArgument(`tensor array '${this.options.name}' ${reason}`);
  }

  write(index: number, value: Tensor): void {
    const slots = this.#open();
    if (index < 0 || (index >= this.#size && !this.growable)) throw this.#noIndex(index);
    this.#size = checkItemCount(Math.max(this.#size, index + 1));
    const slot = slots.get(index);
    const expected = slot && this.options.isGradient ? slot.shape : this.elementShape;
    if (!isCompatible(expected, value.shape)) {
      throw this.refuse(`needs shape ${formatShape(expected)} at index ${index}, not ${formatShape(value.shape)}`);
    }
    if (this.options.identicalShapes) this.elementShape = value.shape;
    if (slot?.wasRead) throw this.refuse(`cannot be written at index ${index}, which was already read`);
    if (slot && !this.options.isGradient) throw this.refuse(`was already written at index ${index}`);
    if (!slot?.value) {
      slots.set(index, { shape: value.shape, value });
      return;
    }
    slot.value = copyOf(slot.value);
    combineAll('add', slot.value, value);
    this.#hasSums = true;
  }

  read(index: number): Tensor {
    const slots = this.#open();
    if (index < 0 || (index >= this.#size && !this.options.isGradient)) throw this.#noIndex(index);
    let slot = slots.get(index);
    if (!slot) {
      if (!isFullyDefined(this.elementShape)) {
        const shape = formatShape(this.elementShape);
        throw this.refuse(`was not written at index ${index}, and its element shape is not fully known: ${shape}`);
      }
      this.#size = checkItemCount(Math.max(this.#size, index + 1));
      slots.set(index, (slot = { shape: this.elementShape }));
    }
    const { clearAfterRead } = this.options;
    if (slot.wasRead && clearAfterRead) throw this.refuse(`was read twice at index ${index}, with clear_after_read`);
    const value = slot.value ?? Tensor.allocate(this.dtype, slot.shape);
    slot.wasRead = true;
    if (clearAfterRead) slot.value = undefined;
    return value;
  }

  /** The array that gathers this one's gradients for `source`. Its elements have `prefix` before their shapes. */
  gradient(source: string, prefix: Shape): TensorArray {
    const slots = this.#open();
    if (this.#hasSums) throw this.refuse('has no gradient, because an index was written more than once');
    this.growable = false;
    let gradient = this.#gradients.get(source);
    if (gradient) return gradient;
    gradient = new TensorArray({
      ...this.options,
      name: `${this.options.name}@${source}`,
      size: this.#size,
      elementShape: joinShapes(prefix, this.elementShape),
      growable: false,
      clearAfterRead: true,
      isGradient: true,
    });
    gradient.splitSize = this.splitSize;
    for (const [index, { shape }] of slots) gradient.#open().set(index, { shape: [...prefix, ...shape] });
    this.#gradients.set(source, gradient);
    return gradient;
  }

  close(): void {
    this.#slots = undefined;
  }

  #open(): Map<number, Slot> {
    if (!this.#slots) throw this.refuse('is closed');
    return this.#slots;
  }

  #noIndex(index: number): StatusError {
    return this.refuse(`has no index ${index}: its size is ${this.#size}`);
  }
}
