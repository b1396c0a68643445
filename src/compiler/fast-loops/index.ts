// Runs the fast loops on tensors' own arrays. Machine code checks no bounds, so all that it may reach is checked here,
// and an index that is out of range is passed over there.
import { boxKernel, gatheringKernel, scatteringKernel } from '../../codegen/fast-loops/copies.js';
import { greatestKernel } from '../../codegen/fast-loops/greatest.js';
import { pieceOf, WORD_BYTES } from '../../codegen/fast-loops/pieces.js';
import { mostSummedColumns, segmentSumKernel } from '../../codegen/fast-loops/segment-sums.js';
import { spectrumKernel, spectrumScratchBytes } from '../../codegen/fast-loops/spectra.js';
import { arrayClassOf, byteWidthOf, type DType, type Elements, type FloatArray } from '../../core/dtype.js';
import type {
  Dimension,
  FastLoops,
  Framing,
  MatrixTask,
  Product,
  RowCopy,
  Segments,
  Systems,
} from '../../core/fast-loops.js';
import { allocateArray, checkDeadline } from '../../core/meter.js';
import { checkedSize, range, type Shape } from '../../core/shape.js';
import { temporaryArray } from '../../core/temporaries.js';
import type { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { rootsOfPowerOfTwo } from '../../numerics/fft.js';
import type { Workspace } from '../program/workspace.js';
import { factorEach } from './factorizations.js';
import { mapDoubles } from './maps.js';
import { productFor } from './products.js';
import { asWords, holdsWords, LoopRunner, MOST_SLOTS, staysInside, WORK } from './runner.js';
import { factorCholesky, solveTriangular } from './solvers.js';

/** With fewer rows or elements, JavaScript has finished before a foreign call is set up. */
const [LEAST_ROWS, LEAST_SUMMED] = [32, 2048];
/** Of the least that is lent. */
const LEAST_UNCLEARED_SHARE = 1 / 64;
/** A larger tensor is not worth the memory of a copy. */
const MOST_UPDATED = 2 ** 21;
const FRAMES_IN_TILE = 16;
/** The deadline is looked at after about so many. */
const SAMPLES_IN_CALL = 2 ** 21;
const [LEAST_FFT_LENGTH, MOST_FFT_LENGTH] = [4, 2 ** 14];

class GeneratedLoops extends LoopRunner implements FastLoops {
  allocateUncleared(dtype: DType, shape: Shape): Tensor | undefined {
    const size = arrayClassOf(dtype) ? checkedSize(shape) : 0;
    if (!size || size >= MOST_SLOTS) return undefined;
    const bytes = size * byteWidthOf(dtype);
    const isWorthIt = bytes >= LEAST_UNCLEARED_SHARE * this.lender.leastBytes && this.spares.isWorthTaking(bytes);
    return isWorthIt ? this.spares.take(dtype, shape) : undefined;
  }

  recycle(buffer: ArrayBufferLike): void {
    this.spares.giveBack(buffer);
  }

  copyRows(target: Elements, source: Elements, { indexed, rows, width, targetOffset, sourceOffset }: RowCopy): boolean {
    const count = rows.length;
    if (count < LEAST_ROWS || !width || !holdsWords(target) || !holdsWords(source)) return false;
    const gathers = indexed === 'source';
    const rooms = [target.length - targetOffset, source.length - sourceOffset].map((room) => Math.floor(room / width));
    const [inOrder, limit] = gathers ? rooms : rooms.reverse();
    if (inOrder < count || limit < 1) return false;
    const rowBytes = width * target.BYTES_PER_ELEMENT;
    const piece = pieceOf(rowBytes / WORD_BYTES, this.target.lanes);
    const write = gathers ? gatheringKernel : scatteringKernel;
    const shared = gathers ? count : limit;
    const inTile = this.inTile(shared, count * rowBytes, gathers ? undefined : 1);
    return this.run(
      this.kernel(`rows of ${indexed} ${piece}`, count * WORK.row, (processor) => write(processor, piece)),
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
    const piece = pieceOf((width * slotBytes) / WORD_BYTES, this.target.lanes);
    const inTile = this.inTile(outer.size, outer.size * inner.size * width * slotBytes);
    return this.run(
      this.kernel(`box ${piece}`, outer.size * inner.size * (isRun ? WORK.row : WORK.element), (processor) =>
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
    const piece = pieceOf(width, mostSummedColumns(this.target));
    const inTile = this.inTile(count, entries * width * WORD_BYTES);
    return this.run(
      this.kernel(`segment sums ${piece} ${!!rows}`, entries * width * WORK.element, (processor) =>
        segmentSumKernel(processor, piece, !!rows),
      ),
      [sums, values, starts, divisors, rows ? asWords(rows) : starts],
      [],
      [width * WORD_BYTES, count, Math.floor(values.length / width), inTile],
      Math.ceil(count / inTile),
    );
  }

  mapDoubles(op: string, inputs: readonly Tensor[]): Tensor | undefined {
    return inputs.every(({ dtype }) => dtype === 'float64') ? mapDoubles(this, op, inputs) : undefined;
  }

  updateDoubles(op: string, target: Tensor, updates: Tensor): boolean {
    if (target.dtype !== 'float64' || target.size > MOST_UPDATED) return false;
    // The loop computes some elements twice, so it cannot work in place.
    const result = this.mapDoubles(op, [target, updates.reshaped(target.shape)]);
    if (result) floatsOf(target).set(floatsOf(result));
    return !!result;
  }

  productFor(rows: number, depth: number, columns: number): Product | undefined {
    return productFor(this, rows, depth, columns);
  }

  solveTriangular(solutions: FloatArray, rhs: FloatArray, matrices: FloatArray, systems: Systems): boolean {
    return solveTriangular(this, solutions, rhs, matrices, systems);
  }

  factorCholesky(factors: FloatArray, matrices: FloatArray, size: number): boolean {
    return factorCholesky(this, factors, matrices, size);
  }

  factorEach(task: MatrixTask, inputs: readonly Tensor[]): Tensor[] | undefined {
    return factorEach(this, task, inputs);
  }

  findGreatest(winners: Int32Array, values: FloatArray): boolean {
    const [rows, width] = [winners.length, values.length / winners.length];
    if (!(values instanceof Float32Array) || !holdsWords(values) || rows < LEAST_ROWS) return false;
    if (values.length < LEAST_SUMMED || !Number.isInteger(width)) return false;
    const [piece, inTile] = [pieceOf(width, this.target.lanes), this.inTile(rows, values.byteLength)];
    return this.run(
      this.kernel(`greatest ${piece}`, values.length * WORK.element, (processor) => greatestKernel(processor, piece)),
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
    const kernel = this.kernel(`spectra ${length} ${isSquared}`, total * length * WORK.sample, (processor) =>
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
    const scratch = this.scratch(this.threads * spectrumScratchBytes(this.target, length)).fill(0);
    const inCall = SAMPLES_IN_CALL / Math.max(length, 64);
    for (let first = 0; first < total; first += inCall) {
      checkDeadline();
      const count = Math.min(inCall, total - first);
      this.run(
        kernel,
        [target, samples, places, padded, rootsOfPowerOfTwo(length), scratch],
        [0, 0, 2 * first],
        [window.length, channels * WORD_BYTES, count, FRAMES_IN_TILE],
        Math.ceil(count / FRAMES_IN_TILE),
      );
    }
    return true;
  }
}

export const fastLoopsOf = (workspace: Workspace): FastLoops | undefined =>
  workspace.backend.lender && new GeneratedLoops(workspace, workspace.backend.lender);
