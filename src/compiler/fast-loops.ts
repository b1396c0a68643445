// Runs the fast loops on tensors' own arrays. Machine code checks no bounds, so all that it may reach is checked here,
// and an index that is out of range is passed over there.
import { ARGUMENT_BYTES, type Block, type CompiledKernel, type Lender } from '../codegen/backend.js';
import { boxKernel, gatheringKernel, scatteringKernel } from '../codegen/fast-loops/copies.js';
import { greatestKernel } from '../codegen/fast-loops/greatest.js';
import { DOUBLE_BYTES, pieceOf, WORD_BYTES } from '../codegen/fast-loops/pieces.js';
import { MOST_ROWS, mostProductColumns, productKernel } from '../codegen/fast-loops/products.js';
import { mostSummedColumns, segmentSumKernel } from '../codegen/fast-loops/segment-sums.js';
import { spectrumKernel, spectrumScratchBytes } from '../codegen/fast-loops/spectra.js';
import { mostSolvedColumns, substitutionKernel } from '../codegen/fast-loops/substitution.js';
import type { KernelCode, Target } from '../codegen/ir.js';
import { arrayClassOf, byteWidthOf, type DType, type Elements, type FloatArray } from '../core/dtype.js';
import type {
  Dimension,
  Doubles,
  FastLoops,
  Framing,
  Product,
  RowCopy,
  Segments,
  Triangle,
} from '../core/fast-loops.js';
import { allocateArray, checkDeadline } from '../core/meter.js';
import { checkedSize, range, type Shape } from '../core/shape.js';
import { internal } from '../core/status.js';
import { temporaryArray } from '../core/temporaries.js';
import type { Tensor } from '../core/tensor.js';
import { rootsOfPowerOfTwo } from '../numerics/fft.js';
import { Spares } from './program/spares.js';
import { writeAddress, type Workspace } from './program/workspace.js';

/** With fewer rows or elements, JavaScript has finished before a foreign call is set up. */
const [LEAST_ROWS, LEAST_SUMMED, LEAST_TERMS] = [32, 2048, 8192];
/** Of the least that is lent. */
const LEAST_UNCLEARED_SHARE = 1 / 64;
/** Less work than moving this much is not worth another thread's while. */
const TILE_BYTES = 2 ** 17;
const TILES_PER_THREAD = 4;
/** Work is counted in bytes that are copied in the same time. Generating a kernel takes as long as so many least loans. */
const LOANS_TO_REPAY = 16;
const WORK = { row: 256, element: 16, sample: 128, term: 4 };
const FRAMES_IN_TILE = 16;
/** The deadline is looked at after about so many samples, or terms. */
const [SAMPLES_IN_CALL, TERMS_IN_CALL] = [2 ** 21, 2 ** 27];
const [LEAST_FFT_LENGTH, MOST_FFT_LENGTH] = [4, 2 ** 14];
const MOST_ARGUMENTS = 10;
/** Indices are words. */
const MOST_SLOTS = 2 ** 29;

type WordArray = ArrayBufferView & { readonly length: number; readonly BYTES_PER_ELEMENT: number };

const holdsWords = (array: unknown): array is WordArray =>
  (array as WordArray).BYTES_PER_ELEMENT >= WORD_BYTES && (array as WordArray).length < MOST_SLOTS;

function asWords(list: ArrayLike<number>): Int32Array {
  if (list instanceof Int32Array) return list;
  const words = temporaryArray(Int32Array, list.length);
  words.set(list);
  return words;
}

function staysInside({ length }: WordArray, offset: number, dimensions: readonly Dimension[], side: number): boolean {
  let [first, last] = [offset, offset];
  for (const { size, steps } of dimensions) {
    first += Math.min(0, (size - 1) * steps[side]);
    last += Math.max(0, (size - 1) * steps[side]);
  }
  return first >= 0 && last < length;
}

function holdsMatrix({ values, offset, rowStride, columnStride }: Doubles, rows: number, columns: number): boolean {
  const dimensions = [
    { size: rows, steps: [rowStride] },
    { size: columns, steps: [columnStride] },
  ];
  return staysInside(values, offset, dimensions, 0);
}

class GeneratedLoops implements FastLoops {
  /** There are only so many, since sizes are arguments. They last as long as the workspace. */
  readonly #kernels = new Map<string, CompiledKernel | number>();
  #table: Block | undefined;
  /** The engine cannot see that machine code uses an array, so each is held here until that has ended. */
  readonly #lent: ArrayBufferView[] = [];
  readonly #target: Target;
  readonly #spares: Spares;

  constructor(
    private readonly workspace: Workspace,
    private readonly lender: Lender,
  ) {
    this.#target = workspace.backend.target;
    this.#spares = new Spares(lender);
  }

  /** Undefined until JavaScript has been left as much `work` of this kind as takes about as long as generating it. */
  #kernel(name: string, work: number, write: (target: Target) => KernelCode): CompiledKernel | undefined {
    const known = this.#kernels.get(name) ?? 0;
    if (typeof known !== 'number') return known;
    const repays = known + work >= LOANS_TO_REPAY * this.lender.leastBytes;
    const lease = repays ? this.workspace.compiled(name, (target) => ({ code: write(target), tiles: 1 })) : undefined;
    this.#kernels.set(name, lease?.value.compiled ?? known + work);
    return lease?.value.compiled;
  }

  /** `arrays` come before the other arguments, and start at their `offsets`. */
  #run(
    kernel: CompiledKernel | undefined,
    arrays: readonly WordArray[],
    offsets: readonly number[],
    sizes: readonly number[],
    tiles: number,
  ): boolean {
    if (!kernel) return false;
    const table = (this.#table ??= this.workspace.allocate(MOST_ARGUMENTS * ARGUMENT_BYTES).value);
    arrays.forEach((array, i) => {
      writeAddress(table, i, this.lender.addressOf(array) + (offsets[i] ?? 0) * array.BYTES_PER_ELEMENT);
      this.#lent.push(array);
    });
    sizes.forEach((size, i) => writeAddress(table, arrays.length + i, size));
    try {
      this.workspace.backend.run(kernel, table.address, tiles);
    } finally {
      this.#lent.length = 0;
    }
    return true;
  }

  /** How many of `count` items a tile takes, where all of them together move `bytes`. */
  #inTile(count: number, bytes: number, tilesPerThread = TILES_PER_THREAD): number {
    return Math.ceil(count / Math.min(Math.ceil(bytes / TILE_BYTES), tilesPerThread * this.workspace.backend.threads));
  }

  allocateUncleared(dtype: DType, shape: Shape): Tensor | undefined {
    const size = arrayClassOf(dtype) ? checkedSize(shape) : 0;
    if (!size || size >= MOST_SLOTS) return undefined;
    const bytes = size * byteWidthOf(dtype);
    const isWorthIt = bytes >= LEAST_UNCLEARED_SHARE * this.lender.leastBytes && this.#spares.isWorthTaking(bytes);
    return isWorthIt ? this.#spares.take(dtype, shape) : undefined;
  }

  recycle(buffer: ArrayBufferLike): void {
    this.#spares.giveBack(buffer);
  }

  copyRows(target: Elements, source: Elements, { indexed, rows, width, targetOffset, sourceOffset }: RowCopy): boolean {
    const count = rows.length;
    if (count < LEAST_ROWS || !width || !holdsWords(target) || !holdsWords(source)) return false;
    const gathers = indexed === 'source';
    const rooms = [target.length - targetOffset, source.length - sourceOffset].map((room) => Math.floor(room / width));
    const [inOrder, limit] = gathers ? rooms : rooms.reverse();
    if (inOrder < count || limit < 1) return false;
    const rowBytes = width * target.BYTES_PER_ELEMENT;
    const piece = pieceOf(rowBytes / WORD_BYTES, this.#target.lanes);
    const write = gathers ? gatheringKernel : scatteringKernel;
    const shared = gathers ? count : limit;
    const inTile = this.#inTile(shared, count * rowBytes, gathers ? TILES_PER_THREAD : 1);
    return this.#run(
      this.#kernel(`rows of ${indexed} ${piece}`, count * WORK.row, (processor) => write(processor, piece)),
      [target, source, asWords(rows)],
      [targetOffset, sourceOffset],
      [rowBytes, count, limit, inTile],
      Math.ceil(shared / inTile),
    );
  }

  copyBox(target: Elements, source: Elements, offsets: readonly number[], dimensions: readonly Dimension[]): boolean {
    if (!holdsWords(target) || !holdsWords(source)) return false;
    const isRun = dimensions.at(-1)!.steps.every((step) => step === 1);
    const [width, axes] = isRun ? [dimensions.at(-1)!.size, dimensions.slice(0, -1)] : [1, dimensions];
    const [outer, inner = { size: 1, steps: [0, 0] }] = axes;
    if (axes.length < 1 || axes.length > 2 || outer.size * inner.size < LEAST_ROWS) return false;
    if (!staysInside(target, offsets[0], dimensions, 0) || !staysInside(source, offsets[1], dimensions, 1))
      return false;
    const slotBytes = target.BYTES_PER_ELEMENT;
    const piece = pieceOf((width * slotBytes) / WORD_BYTES, this.#target.lanes);
    const inTile = this.#inTile(outer.size, outer.size * inner.size * width * slotBytes);
    return this.#run(
      this.#kernel(`box ${piece}`, outer.size * inner.size * (isRun ? WORK.row : WORK.element), (processor) =>
        boxKernel(processor, piece),
      ),
      [target, source],
      offsets,
      [
        ...[width * slotBytes, inTile],
        ...[outer.size, outer.steps[0] * slotBytes, outer.steps[1] * slotBytes],
        ...[inner.size, inner.steps[0] * slotBytes, inner.steps[1] * slotBytes],
      ],
      Math.ceil(outer.size / inTile),
    );
  }

  sumSegments(
    sums: FloatArray,
    values: FloatArray,
    { lengths, rows, width }: Segments,
    divisorOf: (length: number) => number,
  ): boolean {
    const [count, entries] = [lengths.length, rows ? rows.length : values.length / width];
    const areSingles = sums instanceof Float32Array && values instanceof Float32Array;
    if (!areSingles || !(entries * width >= LEAST_SUMMED) || !count || sums.length < count * width) return false;
    if (!holdsWords(sums) || !holdsWords(values)) return false;
    const [starts, divisors] = [temporaryArray(Int32Array, count + 1), temporaryArray(Float64Array, count)];
    for (let i = 0; i < count; i++) {
      if (!(lengths[i] >= 0 && starts[i] + lengths[i] <= entries)) return false;
      starts[i + 1] = starts[i] + lengths[i];
      divisors[i] = divisorOf(lengths[i]);
    }
    const piece = pieceOf(width, mostSummedColumns(this.#target));
    const inTile = this.#inTile(count, entries * width * WORD_BYTES);
    return this.#run(
      this.#kernel(`segment sums ${piece} ${!!rows}`, entries * width * WORK.element, (processor) =>
        segmentSumKernel(processor, piece, !!rows),
      ),
      [sums, values, starts, divisors, rows ? asWords(rows) : starts],
      [],
      [width * WORD_BYTES, count, Math.floor(values.length / width), inTile],
      Math.ceil(count / inTile),
    );
  }

  productFor(allRows: number, depth: number, columns: number): Product | undefined {
    const terms = allRows * depth * columns;
    if (terms < LEAST_TERMS || columns < 2) return undefined;
    const [height, piece] = [allRows < MOST_ROWS ? 1 : MOST_ROWS, pieceOf(columns, mostProductColumns(this.#target))];
    const kernel = this.#kernel(`product ${height} ${piece}`, terms * WORK.term, (processor) =>
      productKernel(processor, height, piece),
    );
    if (!kernel) return undefined;
    return (sums, left, right, rows) => {
      const fits = holdsMatrix(left, rows, depth) && holdsMatrix(right, depth, columns) && right.columnStride === 1;
      if (!fits || rows < height || sums.length < rows * columns) throw internal('a product would leave its arrays');
      const blocks = Math.ceil(rows / height);
      const inTile = this.#inTile(blocks, rows * depth * columns, 1);
      const steps = [columns, left.rowStride, left.columnStride, right.rowStride].map((step) => step * DOUBLE_BYTES);
      this.#run(
        kernel,
        [sums, left.values, right.values],
        [0, left.offset, right.offset],
        [...steps, rows, depth, inTile],
        Math.ceil(blocks / inTile),
      );
    };
  }

  solveTriangular(
    solution: Float64Array,
    rhs: Float64Array,
    matrix: Float64Array,
    size: number,
    triangle: Triangle,
  ): boolean {
    const [columns, terms] = [rhs.length / size, rhs.length * size];
    if (!(terms >= LEAST_SUMMED) || columns < 2 || !Number.isInteger(columns)) return false;
    if (!holdsWords(rhs) || !holdsWords(matrix) || solution.length < rhs.length || matrix.length < size * size)
      return false;
    const piece = pieceOf(columns, mostSolvedColumns(this.#target));
    const kernel = this.#kernel(`substitution ${piece} ${triangle}`, terms * WORK.term, (processor) =>
      substitutionKernel(processor, piece, triangle === 'upper', triangle !== 'unit-lower'),
    );
    if (!kernel) return false;
    const pieces = Math.ceil(columns / piece);
    const [inTile, inCall] = [this.#inTile(pieces, terms), Math.ceil(TERMS_IN_CALL / rhs.length)];
    for (let done = 0; done < size; done += inCall) {
      checkDeadline();
      const sizes = [size, columns * DOUBLE_BYTES, done, Math.min(inCall, size - done), pieces, inTile];
      this.#run(kernel, [solution, rhs, matrix], [], sizes, Math.ceil(pieces / inTile));
    }
    return true;
  }

  findGreatest(winners: Int32Array, values: FloatArray): boolean {
    const [rows, width] = [winners.length, values.length / winners.length];
    if (!(values instanceof Float32Array) || !holdsWords(values) || rows < LEAST_ROWS) return false;
    if (values.length < LEAST_SUMMED || !Number.isInteger(width)) return false;
    const [piece, inTile] = [pieceOf(width, this.#target.lanes), this.#inTile(rows, values.byteLength)];
    return this.#run(
      this.#kernel(`greatest ${piece}`, values.length * WORK.element, (processor) => greatestKernel(processor, piece)),
      [winners, values, asWords(range(width))],
      [],
      [width * WORD_BYTES, rows, inTile],
      Math.ceil(rows / inTile),
    );
  }

  spectrogram(target: Float32Array, samples: Float32Array, framing: Framing, isSquared: boolean): boolean {
    const { channels, frames, stride, window, length } = framing;
    const [total, bins] = [channels * frames, length / 2 + 1];
    if (length < LEAST_FFT_LENGTH || length > MOST_FFT_LENGTH || window.length > length) return false;
    if (!holdsWords(target) || !holdsWords(samples) || target.length < total * bins) return false;
    if (samples.length < ((frames - 1) * stride + window.length) * channels) return false;
    const kernel = this.#kernel(`spectra ${length} ${isSquared}`, total * length * WORK.sample, (processor) =>
      spectrumKernel(processor, length, isSquared),
    );
    if (!kernel) return false;
    // The channels of a frame follow each other, since they read the same cache lines.
    const places = temporaryArray(Int32Array, 2 * total);
    for (let frame = 0, at = 0; frame < frames; frame++) {
      for (let channel = 0; channel < channels; channel++) {
        places[at++] = frame * stride * channels + channel;
        places[at++] = (channel * frames + frame) * bins;
      }
    }
    const padded = allocateArray(Float64Array, length);
    padded.set(window);
    const scratchWords = (this.workspace.backend.threads * spectrumScratchBytes(this.#target, length)) / WORD_BYTES;
    const scratch = this.#spares.take('int32', [scratchWords]).elements.fill(0);
    const inCall = SAMPLES_IN_CALL / Math.max(length, 64);
    for (let first = 0; first < total; first += inCall) {
      checkDeadline();
      const count = Math.min(inCall, total - first);
      this.#run(
        kernel,
        [target, samples, places, padded, rootsOfPowerOfTwo(length), scratch],
        [0, 0, 2 * first],
        [window.length, channels * WORD_BYTES, count, FRAMES_IN_TILE],
        Math.ceil(count / FRAMES_IN_TILE),
      );
    }
    this.recycle(scratch.buffer);
    return true;
  }
}

export const fastLoopsOf = (workspace: Workspace): FastLoops | undefined =>
  workspace.backend.lender && new GeneratedLoops(workspace, workspace.backend.lender);
