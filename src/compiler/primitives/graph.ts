import type { Combiner, LaneOp } from '../../codegen/kernels/lane-ops.js';
import { mixHash } from '../../core/hash.js';
import { broadcastShapes, range, sameShape, sizeOf, type Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { scalar, vector } from '../../core/values.js';
import type { ConstantCache } from './constants.js';
import { Refusal } from './primitive.js';
import type { Circuit, Operation, Primitive, PrimitiveOf, Provenance, View } from './primitive.js';
import { splitIntoStages, type Host } from './stages.js';
import { broadcastTo, denseView, expanded, permuted, restrided, sameView, sliced, withLayout } from './view.js';

/** Keeps every byte offset within 31 bits. */
const MAX_ELEMENTS = 2 ** 29 - 2 ** 20;

/** One box of an assembly: where it starts, how far apart its elements lie on each axis, and what goes there. */
export interface Piece {
  readonly value: View;
  readonly begin: readonly number[];
  readonly steps?: readonly number[];
}

function hashOf(args: readonly View[]): number {
  let hash = sizeOf(args[0].shape) | 0;
  for (const { source, offset } of args) hash = mixHash(mixHash(hash, source.id), offset);
  return hash;
}

const computes = (primitive: Primitive, operation: Operation, args: readonly View[]): boolean =>
  Object.entries(operation).every(([key, value]) => primitive[key as keyof Primitive] === value) &&
  primitive.args.length === args.length &&
  args.every((arg, i) => sameView(arg, primitive.args[i]));

/** Builds primitives. One that equals an earlier one is that one. */
export class PrimitiveGraph {
  provenance: Provenance = { name: '', op: '' };
  #count = 0;
  readonly #constants = new Map<string | Tensor, Primitive>();
  /** By `hashOf`. */
  readonly #computed = new Map<number, Primitive[]>();

  constructor(
    private readonly constants: ConstantCache,
    readonly host: Host | undefined,
  ) {}

  /** False on a GPU, where rewrites that suit a CPU's caches are left out. */
  get isForHost(): boolean {
    return this.host !== undefined;
  }

  /** A GPU reports its own limit, instead of leaving the work to the host. */
  isTooLarge(size: number): boolean {
    return this.isForHost && size > MAX_ELEMENTS;
  }

  #create(operation: Operation, size: number, args: readonly View[] = []): Primitive {
    if (operation.kind !== 'input' && (size < 1 || this.isTooLarge(size)))
      throw new Refusal(`a tensor has ${size} elements`);
    return { id: this.#count++, size, args, provenance: this.provenance, ...operation };
  }

  #intern(key: string | Tensor, create: () => Primitive): Primitive {
    if (!this.#constants.has(key)) this.#constants.set(key, create());
    return this.#constants.get(key)!;
  }

  #compute(operation: Operation, shape: Shape, args: readonly View[]): View {
    if (args.some((arg) => this.isTooLarge(arg.source.size) || arg.shape.includes(0)))
      throw new Refusal('an input is empty or too large');
    const hash = hashOf(args);
    const alike = this.#computed.get(hash);
    let primitive = alike?.find((other) => computes(other, operation, args));
    if (!primitive) {
      primitive = this.#create(operation, sizeOf(shape), args);
      if (alike) alike.push(primitive);
      else this.#computed.set(hash, [primitive]);
    }
    return denseView(primitive, shape);
  }

  input(shape: Shape, isResident = false): View {
    return denseView(this.#create({ kind: 'input', isResident }, sizeOf(shape)), shape);
  }

  constant(tensor: Tensor): View {
    return denseView(
      this.#intern(tensor, () => this.#create({ kind: 'constant', tensor }, tensor.size)),
      tensor.shape,
    );
  }

  #scalar(dtype: 'float32' | 'int32', value: number): View {
    return denseView(
      this.#intern(`${dtype} ${value}`, () => this.#create({ kind: 'constant', tensor: scalar(dtype, value) }, 1)),
      [],
    );
  }

  float(value: number): View {
    return this.#scalar('float32', value);
  }

  int(value: number): View {
    return this.#scalar('int32', value);
  }

  /** A constant vector of `count` integers that lie `step` apart. */
  sequence(count: number, step = 1, first = 0): View {
    const values = range(count).map((i) => first + i * step);
    return this.constant(vector('int32', values));
  }

  /** Broadcasts its arguments. Along an axis where all of them repeat, the result is computed once. */
  map(op: LaneOp, ...args: View[]): View {
    let { shape } = args[0];
    for (const arg of args) if (!sameShape(shape, arg.shape)) shape = broadcastShapes(shape, arg.shape);
    const views = args.map((arg) => broadcastTo(arg, shape));
    const distinct = shape.map((size, axis) => (size < 2 || views.some((view) => view.strides[axis]) ? size : 1));
    const narrowed = sameShape(distinct, shape) ? views : views.map((view) => withLayout(view, distinct, view.strides));
    return broadcastTo(this.#compute({ kind: 'map', op }, distinct, narrowed), shape);
  }

  /** The same elements, side by side in a buffer that the program fills. */
  materialize(view: View): View {
    return this.#compute({ kind: 'map', op: 'copy' }, view.shape, [view]);
  }

  reshape(view: View, shape: Shape): View {
    if (sizeOf(shape) !== sizeOf(view.shape) || shape.includes(0)) throw new Refusal('the sizes differ or are zero');
    const direct = restrided(view, shape);
    if (direct) return direct;
    const constant = this.constants.valueOf(view);
    return restrided(constant ? this.constant(constant) : this.materialize(view), shape)!;
  }

  /** Takes `indices` along one axis of `table`; their first `batchRank` axes pair with the table's. */
  gather(table: View, axis: number, indices: View, batchRank = 0): View {
    const indexShape = indices.shape.slice(batchRank);
    const shape = table.shape.toSpliced(axis, 1, ...indexShape);
    const rows = withLayout(table, shape, table.strides.toSpliced(axis, 1, ...indexShape.map(() => 0)));
    const strides = shape.map((_, i) =>
      i < batchRank ? indices.strides[i] : i < axis ? 0 : (indices.strides[i - axis + batchRank] ?? 0),
    );
    const operation = { kind: 'lookup', stride: table.strides[axis], limit: table.shape[axis] } as const;
    return this.#compute(operation, shape, [rows, withLayout(indices, shape, strides)]);
  }

  /** Reduces each row of `rows` into the one of `limit` rows that the vector `indices` names. */
  scatter(combiner: Combiner, rows: View, indices: View, limit: number): View {
    const keptRank = rows.shape.length - 1;
    const terms = permuted(rows, [...range(keptRank, 1), 0]);
    const operation = { kind: 'scatter', combiner, keptRank, limit } as const;
    return this.#compute(operation, rows.shape.with(0, limit), [terms, broadcastTo(indices, terms.shape)]);
  }

  /** The sum of the product of two views of one shape, over all but the first `keptRank` axes. */
  dot(a: View, b: View, keptRank: number): View {
    return this.#reduceLast('add', [a, b], keptRank);
  }

  /** The reduced axes stay, with a size of one. */
  reduce(combiner: Combiner, view: View, axes: readonly number[]): View {
    const all = range(view.shape.length);
    const kept = all.filter((axis) => !axes.includes(axis));
    const ordered = permuted(view, [...kept, ...all.filter((axis) => axes.includes(axis))]);
    return this.reshape(
      this.#reduceLast(combiner, [ordered], kept.length),
      view.shape.map((size, axis) => (axes.includes(axis) ? 1 : size)),
    );
  }

  #reduceLast(combiner: Combiner, args: readonly View[], keptRank: number): View {
    const kept = args[0].shape.slice(0, keptRank);
    if (args.length === 1 && sizeOf(args[0].shape, keptRank) === 1) return this.reshape(args[0], kept);
    const stages = combiner === 'add' ? splitIntoStages(args, keptRank, this.host) : undefined;
    if (!stages) return this.#compute({ kind: 'reduce', combiner, keptRank }, kept, args);
    const partials = this.#reduceLast('add', stages.parts, keptRank + 1);
    const order = [...range(keptRank + 1).toSpliced(stages.axis, 1), stages.axis];
    const total = this.#compute({ kind: 'reduce', combiner, keptRank }, kept, [permuted(partials, order)]);
    return stages.rest ? this.map('add', total, this.#reduceLast('add', stages.rest, keptRank)) : total;
  }

  /** Broadcasts its arguments to the shape of the places, which must cover `shape` exactly once. */
  stencil(circuit: Circuit, args: readonly View[], shape: Shape, placesIn: (whole: View) => View[]): View {
    const constants = circuit.constants.map((bits) => this.int(bits));
    const [views, places]: View[][] = [[], []];
    const whole = denseView(this.#create({ kind: 'stencil', circuit, places }, sizeOf(shape), views), shape);
    places.push(...placesIn(whole));
    views.push(...[...args, ...constants].map((arg) => broadcastTo(arg, places[0].shape)));
    return whole;
  }

  /** The pieces must cover `shape` exactly once. */
  assemble(shape: Shape, pieces: readonly Piece[]): View {
    if (pieces.length === 1) return pieces[0].value;
    const parts: Primitive[] = [];
    const assembly = this.#create({ kind: 'assembly', parts }, sizeOf(shape)) as PrimitiveOf<'assembly'>;
    const whole = denseView(assembly, shape);
    for (const { value, begin, steps } of pieces) {
      const place = value.shape.reduce((box, size, axis) => sliced(box, axis, begin[axis], size, steps?.[axis]), whole);
      parts.push(this.#create({ kind: 'part', assembly, place }, sizeOf(value.shape), [value]));
    }
    if (parts.reduce((size, part) => size + part.size, 0) !== whole.source.size)
      throw new Refusal('the pieces do not fill the result');
    return whole;
  }

  concat(views: readonly View[], axis: number): View {
    let end = 0;
    const pieces = views.map((value) => ({
      value,
      begin: value.shape.map(() => 0).with(axis, (end += value.shape[axis]) - value.shape[axis]),
    }));
    return this.assemble(views[0].shape.with(axis, end), pieces);
  }

  stack(views: readonly View[], axis: number): View {
    return this.concat(
      views.map((view) => expanded(view, axis)),
      axis,
    );
  }

  /** `before` and `after` have an entry for each axis, and `fill` is a scalar. */
  pad(view: View, before: readonly number[], after: readonly number[], fill: View): View {
    const shape = view.shape.map((size, axis) => before[axis] + size + after[axis]);
    const pieces: Piece[] = [{ value: view, begin: before }];
    view.shape.forEach((size, axis) => {
      // Each border spans the interior of the axes before it, and the whole of those after it.
      const border = (begin: number, width: number): Piece => ({
        value: broadcastTo(fill, [...view.shape.slice(0, axis), width, ...shape.slice(axis + 1)]),
        begin: before.map((start, other) => (other < axis ? start : other === axis ? begin : 0)),
      });
      if (before[axis]) pieces.push(border(0, before[axis]));
      if (after[axis]) pieces.push(border(before[axis] + size, after[axis]));
    });
    return this.assemble(shape, pieces);
  }
}
