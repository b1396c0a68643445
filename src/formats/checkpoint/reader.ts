import type { DType, Elements } from '../../core/dtype.js';
import { checkDeadline, currentMeter } from '../../core/meter.js';
import { copyBox } from '../../core/movement.js';
import { formatShape, sameShape, sizeOf, stridesOf, type Shape } from '../../core/shape.js';
import { dataLoss, failedPrecondition, invalidArgument, locate, notFound } from '../../core/status.js';
import { LazyStorage } from '../../core/storage.js';
import type { Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import type { FileSystem, OpenFile } from '../../platform/file-system.js';
import { dtypeFromProto } from '../../proto/tensor-proto.js';
import { matchingPaths } from '../glob.js';
import { boundSlice, intersect, tableKey, wholeSlice, type Slice, type SliceSpec } from './slices.js';
import type { StoredTensor } from './stored.js';
import { readV1 } from './v1.js';
import { indexPath, readV2 } from './v2-reader.js';

const lengthsOf = (slice: Slice): Shape => slice.map(({ length }) => length);

function layoutOf(part: Slice, within: Slice): { offset: number; strides: number[] } {
  const strides = stridesOf(lengthsOf(within));
  return { offset: part.reduce((sum, { start }, i) => sum + (start - within[i].start) * strides[i], 0), strides };
}

/** Puts `wanted` together from the stored pieces that touch it. */
function assemble(
  key: string,
  { shape, pieces }: StoredTensor,
  dtype: DType,
  wanted: Slice,
  room?: Float32Array,
): Tensor {
  const parts = pieces.flatMap((piece) => {
    const held = boundSlice({ shape, slice: piece.slice });
    const shared = intersect(held, wanted);
    return shared ? [{ piece, held, shared }] : [];
  });
  const size = sizeOf(lengthsOf(wanted));
  parts.forEach((a, i) => {
    checkDeadline();
    if (parts.some((b, j) => j < i && intersect(a.shared, b.shared))) throw dataLoss(`the slices of '${key}' overlap`);
  });
  if (parts.reduce((sum, { shared }) => sum + sizeOf(lengthsOf(shared)), 0) !== size)
    throw invalidArgument(`the checkpoint holds only some slices of '${key}'`);

  let result: Tensor | undefined;
  for (const { piece, held, shared } of parts) {
    const source = piece.read(parts.length === 1 ? room : undefined);
    if (source.dtype !== dtype || !sameShape(source.shape, lengthsOf(held)))
      throw dataLoss(`a slice of '${key}' has the wrong dtype or shape`);
    if (parts.length === 1 && source.size === size) return source;
    result ??= Tensor.allocate(dtype, lengthsOf(wanted));
    copyBox(lengthsOf(shared), result, layoutOf(shared, wanted), source, layoutOf(shared, held));
  }
  return result ?? Tensor.allocate(dtype, lengthsOf(wanted));
}

/** The tensors of a V1 or V2 checkpoint. Its files stay open until `close`. */
export class CheckpointReader implements Disposable {
  readonly #prefix: string;
  readonly #files: OpenFile[] = [];
  readonly #tensors: ReadonlyMap<string, StoredTensor>;
  /** Whoever opens a checkpoint sets the limits of later reads. */
  readonly #meter = currentMeter();
  #closed = false;

  /**
   * V2 where `<prefix>.index` exists; otherwise `prefix` names or matches V1 files.
   * @internal
   */
  constructor(files: FileSystem, prefix: string) {
    this.#prefix = prefix;
    const open = (path: string): OpenFile => this.#files[this.#files.push(files.open(path)) - 1];
    try {
      const v1Paths = files.exists(indexPath(prefix)) ? [] : matchingPaths(files, prefix);
      this.#tensors = v1Paths.length ? readV1(v1Paths, open) : readV2(files, prefix, open);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** @internal */
  get fileBytes(): number {
    return this.#files.reduce((sum, { size }) => sum + size, 0);
  }

  /** The names of the tensors, sorted. A partitioned variable is there once. */
  keys(): string[] {
    return [...this.#tensors.keys()]
      .map((key) => [tableKey(key), key])
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, key]) => key);
  }

  /** The dtype and full shape of a tensor, without reading it. */
  spec(key: string): { dtype: DType; shape: Shape } {
    const { dataType, shape } = this.#stored(key);
    try {
      return { dtype: dtypeFromProto(dataType), shape: [...shape] };
    } catch (error) {
      throw locate(error, `'${key}' in ${this.#prefix}`);
    }
  }

  /** Reads a tensor, and checks its checksum. */
  tensor(key: string): Tensor {
    const tensor = this.deferred(key);
    return Tensor.wrap(tensor.dtype, tensor.shape, tensor.elements);
  }

  /**
   * A tensor, or a part of one, that is read when it is first used.
   * @internal
   */
  deferred(key: string, part?: SliceSpec): Tensor {
    const { dtype, shape } = this.spec(key);
    if (part && !sameShape(part.shape, shape))
      throw invalidArgument(
        `'${key}' has shape ${formatShape(shape)} in the checkpoint, not ${formatShape(part.shape)}`,
      );
    const wanted = boundSlice(part ?? { shape, slice: wholeSlice(shape) });
    const read = (room?: Float32Array): Elements => {
      if (this.#closed) throw failedPrecondition(`cannot read '${key}': ${this.#prefix} has been closed`);
      return this.#meter.unlessMetered(() => assemble(key, this.#stored(key), dtype, wanted, room).elements);
    };
    const storage = new LazyStorage(read, part ? undefined : (room) => this.#readInPieces(key, room));
    return Tensor.wrap(dtype, lengthsOf(wanted), storage);
  }

  *#readInPieces(key: string, room: Float32Array): Task<boolean> {
    const reading = this.#stored(key).readInPieces?.(room);
    try {
      // The files may be closed between two pieces.
      while (reading && !this.#closed) {
        const next = reading.next(true);
        if (next.done) return next.value;
        yield;
      }
    } catch {
      // `read` will say what is wrong, and where.
    }
    return false;
  }

  close(): void {
    this.#closed = true;
    for (const file of this.#files.splice(0)) file.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #stored(key: string): StoredTensor {
    const stored = this.#tensors.get(key);
    if (!stored) throw notFound(`the checkpoint ${this.#prefix} has no tensor named '${key}'`);
    return stored;
  }
}
