// Runs rows through a model in batches, and gives each row its own outputs.
import { toTensor } from '../../core/literal.js';
import { copyRun, extractRun } from '../../core/movement.js';
import { recordOf } from '../../core/records.js';
import { formatShape, formatSpec, isCompatible, isFullyDefined, sameShape, sizeOf } from '../../core/shape.js';
import { invalidArgument, locate, StatusError } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { encodeExample, type FeatureType } from '../../formats/example.js';
import type { Signature, SignatureOutputs } from '../../model/signature.js';
import { literalOf } from '../json.js';
import { isPart, type Field, type Fields, type Row } from './fields.js';

export interface ScoredRow {
  readonly place: string;
  readonly kept: readonly unknown[];
  readonly outputs: readonly (readonly [string, Tensor])[];
}

/** A row whose values are the model's inputs. */
interface ReadyRow extends Row {
  readonly values: ReadonlyMap<Field, Tensor>;
}

const DEFAULT_BATCH_SIZE = 128;
/** Large rows, such as images, go in smaller batches. */
const MAX_BATCH_BYTES = 1 << 23;

/** A single value or a flat list takes the field's shape, if it has as many elements. */
function tensorFor({ name, dtype, shape, isFeature }: Field, value: unknown): Tensor {
  try {
    const tensor = toTensor(value instanceof Uint8Array ? value : literalOf(value, dtype), dtype);
    if (isCompatible(shape, tensor.shape)) return tensor;
    const whole = tensor.shape.length ? shape : shape!.map(Math.abs);
    if (tensor.shape.length <= 1 && isFullyDefined(whole) && sizeOf(whole) === tensor.size)
      return tensor.reshaped(whole);
    throw invalidArgument(`it has shape ${formatShape(tensor.shape)}, but one row must have ${formatShape(shape)}`);
  } catch (error) {
    throw locate(error, `${isFeature ? 'feature' : 'input'} '${name}'`);
  }
}

function prepare(row: Row, { exampleInput, wanted }: Fields): ReadyRow {
  const values = new Map<Field, Tensor>();
  const features: [string, Tensor<FeatureType>][] = [];
  try {
    for (const [field, value] of row.values) {
      if (!field.isFeature) values.set(field, tensorFor(field, value));
      else if (value !== null) features.push([field.name, tensorFor(field, value) as Tensor<FeatureType>]);
    }
    if (exampleInput && wanted[0].isFeature && !values.has(exampleInput))
      values.set(exampleInput, tensorFor(exampleInput, encodeExample(features)));
  } catch (error) {
    throw locate(error, row.place);
  }
  return { ...row, values };
}

const canShareBatch = ({ values: a }: ReadyRow, { values: b }: ReadyRow): boolean =>
  a.size === b.size && [...a].every(([field, { shape }]) => b.has(field) && sameShape(b.get(field)!.shape, shape));

function byteCount({ values }: ReadyRow): number {
  let bytes = 0;
  for (const { elements } of values.values())
    bytes += Array.isArray(elements)
      ? (elements as Uint8Array[]).reduce((sum, { length }) => sum + length, 0)
      : elements.byteLength;
  return bytes;
}

export class Batcher {
  readonly #size: number;
  /** The only batch size that the model takes, if it is so. */
  readonly #fixedSize: number | undefined;

  /** Every call is also given `constants`. */
  constructor(
    private readonly signature: Signature,
    private readonly fields: Fields,
    private readonly constants: ReadonlyMap<string, Tensor>,
    private readonly signal: AbortSignal,
    size = DEFAULT_BATCH_SIZE,
  ) {
    const batched = fields.inputs.filter(({ isBatched }) => isBatched);
    this.#fixedSize = batched.map(({ name }) => signature.inputs[name].shape?.[0] ?? -1).find((rows) => rows > 0);
    this.#size = batched.length < fields.inputs.length ? 1 : (this.#fixedSize ?? size);
  }

  /** Rows of different shapes are never padded: they go in different batches. */
  async *score(rows: AsyncIterable<Row>): AsyncGenerator<ScoredRow[]> {
    let batch: ReadyRow[] = [];
    let bytes = 0;
    for await (const row of rows) {
      const ready = prepare(row, this.fields);
      if (batch.length && (batch.length === this.#size || bytes > MAX_BATCH_BYTES || !canShareBatch(batch[0], ready))) {
        yield await this.#scoreBatch(batch);
        [batch, bytes] = [[], 0];
      }
      batch.push(ready);
      bytes += byteCount(ready);
    }
    if (batch.length) yield await this.#scoreBatch(batch);
  }

  /** A batch that is short of a fixed size repeats its last row. */
  #call(batch: readonly ReadyRow[]): Promise<SignatureOutputs> {
    const size = this.#fixedSize ?? batch.length;
    const inputs = [...batch[0].values].map(([field, first]) => {
      if (!field.isBatched) return [field.name, first] as const;
      const stack = Tensor.allocate(first.dtype, [size, ...first.shape]);
      for (let i = 0; i < size; i++)
        copyRun(stack, i * first.size, batch[Math.min(i, batch.length - 1)].values.get(field)!, 0, first.size);
      return [field.name, stack] as const;
    });
    return this.signature.runAsync(recordOf([...this.constants, ...inputs]), { signal: this.signal });
  }

  /** Finds the row that made a batch fail, by running each alone. */
  async #blame(batch: readonly ReadyRow[], failure: unknown): Promise<StatusError> {
    if (batch.length === 1) return locate(failure, batch[0].place);
    const mayBeOneRow = failure instanceof StatusError && /INVALID_ARGUMENT|OUT_OF_RANGE|NOT_FOUND/.test(failure.code);
    for (const row of mayBeOneRow ? batch : []) {
      try {
        await this.#call([row]);
      } catch (error) {
        return locate(error, row.place);
      }
    }
    return locate(failure, `the batch from ${batch[0].place} to ${batch.at(-1)!.place}`);
  }

  async #scoreBatch(batch: readonly ReadyRow[]): Promise<ScoredRow[]> {
    const results = await this.#call(batch).catch(async (error: unknown) => {
      throw await this.#blame(batch, error);
    });
    const isBatched = this.fields.inputs.some((input) => input.isBatched);
    const readers = Object.entries(results).map(([name, tensor]): ((row: number) => readonly [string, Tensor]) => {
      const [rows, ...shape] = tensor.shape;
      // A first dimension that never changes equals the batch's only by chance.
      const isStatic = (this.signature.outputs[name].shape?.[0] ?? -1) > 1 && this.#fixedSize === undefined;
      if (isBatched && !isStatic && !isPart(name) && rows === (this.#fixedSize ?? batch.length))
        return (row) => [name, extractRun(tensor, row * sizeOf(shape), shape)];
      if ((this.#fixedSize ?? this.#size) === 1 || !isBatched) return () => [name, tensor];
      throw invalidArgument(
        `output '${name}' is ${formatSpec(tensor)}, which is not one value for each row; --batch-size 1 gives each row a call`,
      );
    });
    return batch.map(({ place, kept }, row) => ({ place, kept, outputs: readers.map((read) => read(row)) }));
  }
}
