// One feature's values over a batch of examples, and the dense, sparse and ragged tensors that they make.
import type { DType } from '../../core/dtype.js';
import { copyRun } from '../../core/movement.js';
import { formatShape, sameShape, sizeOf, type Shape } from '../../core/shape.js';
import { invalidArgument, locate } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { stringsOf, vector, wordsOf } from '../../core/values.js';
import { FeatureFinder, FeatureValues, forEachStep, type FeatureType, type Section } from '../../formats/example.js';
import type { Environment } from '../../kernel/context.js';
import { longestRow } from '../ragged/splits.js';
import { sparseRows } from '../sparse/from-splits.js';

export abstract class Column {
  protected readonly values: FeatureValues;
  /** Where the values of each `Feature` start. */
  protected readonly splits = [0];

  constructor(
    readonly key: Uint8Array,
    dtype: DType,
  ) {
    this.values = new FeatureValues(dtype as FeatureType);
  }

  /** Takes the next example's value, which is at these offsets; both are -1 if it has none. */
  abstract add(bytes: Uint8Array, start: number, end: number): void;

  /** Gives the number of values. */
  protected addFeature(bytes: Uint8Array, start: number, end: number): number {
    const before = this.values.count;
    this.values.read(bytes, start, end);
    this.splits.push(this.values.count);
    return this.values.count - before;
  }
}

/** Copies each row of `values` to the start of its place in a tensor of `shape`, which `padding` fills. */
function padRows(values: Tensor, splits: readonly number[], shape: Shape, padding?: Tensor): Tensor {
  if (values.size === sizeOf(shape)) return values.reshaped(shape);
  const result = Tensor.allocate(values.dtype, shape);
  const width = result.size / (splits.length - 1);
  if (padding?.size === 1) (result.elements as unknown[]).fill(padding.elements[0]);
  for (let row = 0; row < splits.length - 1; row++) {
    const length = splits[row + 1] - splits[row];
    if (length) copyRun(result, row * width, values, splits[row], length);
    else if (padding && padding.size > 1) copyRun(result, row * width, padding, 0, width);
  }
  return result;
}

const wrongCount = (count: number, shape: Shape): Error =>
  invalidArgument(`it has ${count} values, which do not fit shape ${formatShape(shape)}`);

/** A feature of any length. */
export class ListColumn extends Column {
  add(bytes: Uint8Array, start: number, end: number): void {
    this.addFeature(bytes, start, end);
  }

  sparse(batch: Shape): Tensor[] {
    const values = this.values.tensor();
    if (batch.length) return sparseRows(values, this.splits);
    const indices = Tensor.allocate('int64', [values.size, 1]);
    for (let i = 0, words = wordsOf(indices); i < values.size; i++) words[2 * i] = i;
    return [indices, values, vector('int64', [values.size])];
  }

  /** With `placeholder`, the splits are zeros of that shape. */
  ragged(splitType: DType, placeholder?: Shape): Tensor[] {
    return [
      this.values.tensor(),
      placeholder ? Tensor.allocate(splitType, placeholder) : vector(splitType, this.splits),
    ];
  }
}

/** A feature of one shape, whose default is `fallback`. If the first dimension is -1, `fallback` pads it instead. */
export class DenseColumn extends Column {
  readonly #isPadded: boolean;
  readonly #size: number;

  constructor(
    key: Uint8Array,
    private readonly shape: Shape,
    private readonly fallback: Tensor,
    private readonly isUntypedMissing: boolean,
  ) {
    super(key, fallback.dtype);
    this.#isPadded = shape[0] === -1;
    this.#size = sizeOf(shape, this.#isPadded ? 1 : 0);
    if (this.#isPadded ? fallback.size === 1 : !fallback.size || sameShape(fallback.shape, shape)) return;
    const expected = this.#isPadded ? 'one element' : `shape ${formatShape(shape)}`;
    throw invalidArgument(
      `the default of feature '${decodeText(key)}' must have ${expected}, not shape ${formatShape(fallback.shape)}`,
    );
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    const count = this.addFeature(bytes, start, end);
    if (this.#isPadded) {
      if (count && count % this.#size !== 0) throw wrongCount(count, this.shape);
    } else if (start < 0 || (start === end && this.isUntypedMissing)) {
      if (!this.fallback.size) throw invalidArgument('it is required, but missing');
    } else if (count !== this.#size) throw wrongCount(count, this.shape);
  }

  dense(batch: Shape): Tensor {
    const shape = this.shape.map((size) => (size < 0 ? longestRow(this.splits) / (this.#size || 1) : size));
    return padRows(this.values.tensor(), this.splits, [...batch, ...shape], this.fallback);
  }
}

/** A feature list: a `Feature` for each step of a sequence. With `stepShape`, each must fit it. */
export class SequenceColumn extends Column {
  /** Where the steps of each example start. */
  readonly #stepSplits = [0];

  constructor(
    key: Uint8Array,
    dtype: DType,
    private readonly stepShape?: Shape,
    private readonly isRequired = false,
  ) {
    super(key, dtype);
  }

  add(bytes: Uint8Array, start: number, end: number): void {
    const { stepShape } = this;
    if (start < 0 && this.isRequired) throw invalidArgument('it is required, but missing');
    forEachStep(bytes, start, end, (stepStart, stepEnd) => {
      const count = this.addFeature(bytes, stepStart, stepEnd);
      if (stepShape && count !== sizeOf(stepShape)) throw wrongCount(count, stepShape);
    });
    this.#stepSplits.push(this.splits.length - 1);
  }

  /** The values, padded with zeros, and the number of steps in each example. */
  dense(batch: Shape): Tensor[] {
    const steps = this.#stepSplits;
    const shape = [...batch, longestRow(steps), ...this.stepShape!];
    const lengths = vector(
      'int64',
      steps.slice(1).map((end, i) => end - steps[i]),
    );
    return [
      padRows(
        this.values.tensor(),
        steps.map((step) => this.splits[step]),
        shape,
      ),
      lengths.reshaped(batch),
    ];
  }

  sparse(batch: Shape): Tensor[] {
    const [values, steps, splits] = [this.values.tensor(), this.#stepSplits, this.splits];
    if (!batch.length) return sparseRows(values, splits);
    const indices = Tensor.allocate('int64', [values.size, 3]);
    const words = wordsOf(indices);
    for (let row = 0; row < batch[0]; row++) {
      for (let step = steps[row]; step < steps[row + 1]; step++) {
        for (let i = splits[step]; i < splits[step + 1]; i++) {
          words[6 * i] = row;
          words[6 * i + 2] = step - steps[row];
          words[6 * i + 4] = i - splits[step];
        }
      }
    }
    return [indices, values, vector('int64', [batch[0], longestRow(steps), longestRow(splits)])];
  }

  /** The values, and their outer and inner splits. */
  ragged(batch: Shape, splitType: DType): Tensor[] {
    const outer = batch.length ? vector(splitType, this.#stepSplits) : Tensor.allocate(splitType, []);
    return [this.values.tensor(), outer, vector(splitType, this.splits)];
  }
}

export interface Examples {
  /** A vector, or a scalar for one example without a batch dimension. */
  readonly serialized: Tensor;
  /** Names for errors, if there are any. */
  readonly names?: Tensor;
  readonly environment: Environment;
}

/** Gives each column its value in each example. */
export function fillColumns(
  { serialized, names, environment }: Examples,
  section: Section,
  columns: readonly Column[],
): void {
  if (names?.size && names.size !== serialized.size) {
    throw invalidArgument(`there are ${names.size} names for ${serialized.size} examples`);
  }
  const finder = new FeatureFinder(
    columns.map(({ key }) => key),
    section,
  );
  stringsOf(serialized).forEach((bytes, row) => {
    if (row % 64 === 63) environment.checkDeadline();
    let i = -1;
    try {
      finder.find(bytes);
      for (i = 0; i < columns.length; i++) columns[i].add(bytes, finder.starts[i], finder.ends[i]);
    } catch (error) {
      const example = `example ${row}${names?.size ? ` ('${decodeText(stringsOf(names)[row])}')` : ''}`;
      throw locate(error, i < 0 ? example : `${example}, feature '${decodeText(columns[i].key)}'`);
    }
  });
}
