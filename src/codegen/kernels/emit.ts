// Writes a scheduled nest in the vector IR.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { Block, fusableProducts, sumOfPoints, type Kernel, type Lookup, type Point, type Summer } from './block.js';
import { emitLaneOp, foldLanes, IDENTITIES } from './lane-ops.js';
import { ELEMENT_BYTES, forEachPatch, LINE_BYTES, Loops, type Cursor } from './loops.js';
import { keptCount, spanOf, type Nest, type Schedule, type Term } from './nest.js';
import { pairedSummer } from './pairing.js';
import { firstFetched } from './prefetching.js';
import { unscalerOf } from './unscaling.js';

/** Loads the inputs of one element once. A reduction has better uses for its registers. */
function hoistScalars(b: Builder, nest: Nest, { pointers }: Cursor): Map<Term, VectorRegister> {
  const scalars = new Map<Term, VectorRegister>();
  for (const term of nest.reduction ? [] : nest.terms) {
    if (term.op !== 'load' || pointers[term.slot]) continue;
    scalars.set(term, b.broadcast(at(b.argument(term.slot), term.offset * ELEMENT_BYTES)));
  }
  return scalars;
}

function accumulate(kernel: Kernel, block: Block, point: Point, partial: VectorRegister): void {
  const { b, nest, schedule } = kernel;
  const { combiner, term } = nest.reduction!;
  const { lanes } = b.target;
  const valuesOf = block.evaluator([point]);
  const valueOf = (index: number): VectorRegister => valuesOf(index)[0];
  const isMasked = nest.axes[schedule.vectorAxis]?.reduced && point.lanes < lanes;
  const addend = nest.terms[term];
  if (combiner === 'add' && addend.op === 'multiply' && !isMasked) {
    b.multiplyAdd(valueOf(addend.args[0]), valueOf(addend.args[1]), partial, partial);
    return;
  }
  let value = valueOf(term);
  if (isMasked) value = b.select(b.firstLanes(point.lanes), value, b.words(IDENTITIES[combiner]));
  b.assign(partial, () => emitLaneOp(b, combiner, [partial, value]));
}

/** Combines an output's partial results, and their lanes if those run along a reduced axis. */
function totalOf({ b, nest, schedule }: Kernel, partials: readonly VectorRegister[]): VectorRegister {
  const { combiner } = nest.reduction!;
  const total = partials.reduce((x, y) => emitLaneOp(b, combiner, [x, y]));
  const axis = nest.axes[schedule.vectorAxis];
  return axis?.reduced ? foldLanes(b, combiner, total, Math.min(axis.size, b.target.lanes)) : total;
}

function orderlySummer(kernel: Kernel, loops: Loops): Summer {
  const { b, nest, schedule } = kernel;
  const kept = keptCount(nest);
  return (cursor, points, prefetch) => {
    const identity = b.words(IDENTITIES[nest.reduction!.combiner]);
    const partials = points.map(() => range(schedule.ways).map(() => b.unary('move', identity)));
    loops.walk(kept, nest.axes.length, cursor, (inner) => {
      const block = new Block(kernel, inner);
      prefetch();
      block.points(range(nest.axes.length - kept, kept)).forEach((step, i) => {
        if (!schedule.sliding) block.forgetLoads();
        points.forEach((point, j) =>
          accumulate(kernel, block, sumOfPoints(point, step), partials[j][i % schedule.ways]),
        );
      });
    });
    return partials;
  };
}

/** `upcoming` has the next address of each of the schedule's prefetches. */
function emitReduction(kernel: Kernel, sum: Summer, cursor: Cursor, upcoming: readonly IntRegister[]): void {
  const { b, nest, schedule } = kernel;
  const outputs = new Block(kernel, cursor);
  const points = outputs.points(range(keptCount(nest)));
  const prefetch = (shareOfBody = 1): void =>
    schedule.prefetches.forEach(({ bytesPerBody }, i) => {
      const bytes = Math.ceil(bytesPerBody * shareOfBody);
      for (let offset = 0; offset < bytes; offset += LINE_BYTES) b.prefetch(at(upcoming[i], offset));
      b.advance(upcoming[i], bytes);
    });
  outputs.prefetch(points, schedule.warmedSlots);
  const partials = sum(cursor, points, prefetch);
  const unscaled = unscalerOf(kernel, outputs);
  outputs.store(points, (j) => unscaled(points[j], totalOf(kernel, partials[j])));
}

/** Starts the block's columns of every row from the identity, and then takes the terms in order. */
function emitScatter(kernel: Kernel, loops: Loops, cursor: Cursor): void {
  const { b, nest } = kernel;
  const [{ combiner, term }, [store], kept] = [nest.reduction!, nest.stores, keptCount(nest)];
  const total = nest.terms[store.term] as Lookup;
  const outputs = new Block(kernel, cursor);
  const points = outputs.points(range(kept));
  const row = b.setInt(0);
  b.repeat(total.limit, () => {
    for (const point of points) outputs.storeInRow(store.slot, row, point, b.words(IDENTITIES[combiner]));
    b.advance(row, total.stride * ELEMENT_BYTES);
  });
  loops.walk(kept, nest.axes.length, cursor, (inner) => {
    const block = new Block(kernel, inner);
    for (const step of block.points(range(nest.axes.length - kept, kept))) {
      block.forgetLoads();
      for (const point of points.map((output) => sumOfPoints(output, step))) {
        const valuesOf = block.evaluator([point]);
        const [[addend], [before]] = [valuesOf(term), valuesOf(store.term)];
        block.storeInRow(store.slot, block.rowOf(total, point), point, emitLaneOp(b, combiner, [before, addend]));
      }
    }
  });
}

function emitPatch(b: Builder, nest: Nest, schedule: Schedule, patch: IntRegister): void {
  const loops = new Loops(b, nest, schedule, patch);
  const kernel = { b, nest, schedule, fusable: fusableProducts(nest), scalars: hoistScalars(b, nest, loops.start) };
  for (const slot of schedule.gatheredSlots)
    for (let offset = 0; offset < spanOf(nest, slot) * ELEMENT_BYTES; offset += LINE_BYTES)
      b.prefetch(at(b.argument(slot), offset));
  const upcoming = schedule.prefetches.map((prefetch) => firstFetched(b, nest, loops.start, patch, prefetch));
  const kept = keptCount(nest);
  const rowAxes = Math.max(0, kept - 1);
  loops.walk(0, rowAxes, loops.start, (rows) => {
    const sum = schedule.isPaired ? pairedSummer(kernel, rows) : orderlySummer(kernel, loops);
    loops.walk(rowAxes, kept, rows, (cursor) => {
      if (nest.reduction?.scatters) return emitScatter(kernel, loops, cursor);
      if (nest.reduction) return emitReduction(kernel, sum, cursor, upcoming);
      const block = new Block(kernel, cursor);
      block.store(block.points(range(kept)));
    });
  });
}

export function emitNest(nest: Nest, schedule: Schedule, target: Target): KernelCode {
  const b = new Builder(target);
  forEachPatch(b, nest, schedule, (patch) => emitPatch(b, nest, schedule, patch));
  return b.finish();
}
