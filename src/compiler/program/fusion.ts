// Groups primitives into kernels: at most one reduction, the chain that feeds it, and the chains that follow it.
import { range, type Shape } from '../../core/shape.js';
import type { Task } from '../../core/task.js';
import type { Primitive, PrimitiveOf, View } from '../primitives/primitive.js';
import {
  commonRefinement,
  compact,
  innerStride,
  isDense,
  isWhole,
  permuted,
  restrided,
  sameView,
} from '../primitives/view.js';

/** Bounds the size of a kernel and the pointers that it holds. */
const MAX_MEMBERS = 40;

/** What a reduction reads: a view, or a primitive that is computed on the spot. All views have the reduction's shape. */
export type Feed = View | { readonly primitive: Primitive; readonly args: readonly Feed[] };

export interface Group {
  /** The space that its members share. Each has as many elements, and they correspond in row-major order. */
  shape: Shape;
  /** The last to be computed comes first. */
  readonly members: Primitive[];
  /** The members whose values are needed outside the group. */
  readonly stored: Primitive[];
  reduction?: { readonly primitive: PrimitiveOf<'reduce' | 'scatter'>; readonly feeds: readonly Feed[] };
  /** Groups run in this order. */
  readonly position: number;
}

interface Use {
  readonly user: Primitive;
  readonly view: View;
}

const isComputed = ({ kind }: Primitive): boolean => kind === 'map' || kind === 'lookup' || kind === 'reduce';

export const placeOf = (part: PrimitiveOf<'part'>): View => ({
  ...part.place,
  source: part.assembly,
  shape: part.args[0].shape,
});

/** All that the results need, in an order that they can run in. A part directly follows what it copies. */
function liveInOrder(results: readonly Primitive[]): Primitive[] {
  const live = new Set(results);
  for (const primitive of live) {
    for (const { source } of primitive.args) live.add(source);
    if (primitive.kind === 'assembly') primitive.parts.forEach((part) => live.add(part));
  }
  const rankOf = (primitive: Primitive): number => {
    if (primitive.kind !== 'part') return primitive.id;
    const { source } = primitive.args[0];
    return isComputed(source) ? source.id + 0.5 : primitive.assembly.id - 0.25;
  };
  const ranked = [...live].map((primitive) => ({ primitive, rank: rankOf(primitive) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ primitive }) => primitive);
}

/** The shapes that the iteration space must be able to split into for this primitive to be computed in it. */
function constraintsOf(primitive: Primitive): Shape[] {
  if (primitive.kind === 'reduce') return [primitive.args[0].shape.slice(0, primitive.keptRank)];
  const views = primitive.kind === 'part' ? [...primitive.args, placeOf(primitive)] : primitive.args;
  if (views.every(isDense)) return [];
  return views.map((view) => compact(view).shape).filter((shape) => shape.length > 1);
}

function spaceOf(primitive: Primitive): Shape {
  if (primitive.kind === 'stencil') return primitive.args[0].shape;
  if (primitive.kind === 'scatter') return primitive.args[0].shape.slice(0, -1);
  return commonRefinement([[primitive.size], ...constraintsOf(primitive)])!;
}

/** A lookup of single elements, or a part whose elements are not side by side, runs one lane at a time. */
function isScalar(primitive: Primitive): boolean {
  if (primitive.kind === 'lookup') return primitive.size > 1 && innerStride(primitive.args[1]) !== 0;
  return primitive.kind === 'part' && innerStride(placeOf(primitive)) !== 1;
}

/** The arguments of a view's source, as they line up with the view; undefined unless it takes each element once. */
function argsThrough(view: View): View[] | undefined {
  const order = range(view.shape.length).sort((a, b) => view.strides[b] - view.strides[a]);
  const sorted = permuted(view, order);
  if (!isWhole(sorted)) return undefined;
  const inverse = order.map((_, axis) => order.indexOf(axis));
  const args = view.source.args.map((arg) => restrided(arg, sorted.shape));
  return args.every((arg) => arg !== undefined) ? args.map((arg) => permuted(arg, inverse)) : undefined;
}

class Fuser {
  readonly #uses = new Map<Primitive, Use[]>();
  readonly #groupOf = new Map<Primitive, Group>();

  constructor(
    private readonly order: readonly Primitive[],
    private readonly results: ReadonlySet<Primitive>,
  ) {
    for (const primitive of order) this.#uses.set(primitive, []);
    for (const user of order) for (const view of user.args) this.#uses.get(view.source)!.push({ user, view });
  }

  /** Works backwards, so that a primitive can join the first group that uses it. All its other users run later. */
  *groups(): Task<Group[]> {
    const groups: Group[] = [];
    for (let position = this.order.length - 1; position >= 0; position--) {
      if (position % 64 === 0) yield;
      const primitive = this.order[position];
      if (this.#groupOf.has(primitive) || !primitive.args.length) continue;
      const users = this.#uses.get(primitive)!.map(({ user }) => this.#groupOf.get(user)!);
      let group = users.length ? users.reduce((a, b) => (b.position < a.position ? b : a)) : undefined;
      const shape = group && this.#shapeWith(group, primitive);
      if (group && shape) group.shape = shape;
      else groups.push((group = { shape: spaceOf(primitive), members: [], stored: [], position }));
      if (!users.length || this.results.has(primitive) || users.some((user) => user !== group))
        group.stored.push(primitive);
      group.members.push(primitive);
      this.#groupOf.set(primitive, group);
      if (primitive.kind === 'reduce' || primitive.kind === 'scatter')
        group.reduction = { primitive, feeds: this.#feedsOf(primitive, group) };
    }
    return groups.reverse();
  }

  /** The group's space once `primitive` has joined it; undefined if it cannot. */
  #shapeWith(group: Group, primitive: Primitive): Shape | undefined {
    const reduction = primitive.kind === 'reduce' ? primitive : group.reduction?.primitive;
    if (primitive.kind === 'stencil' || primitive.kind === 'scatter') return undefined;
    if (group.members.length >= MAX_MEMBERS || (group.reduction && reduction === primitive)) return undefined;
    if (isScalar(primitive) || isScalar(group.members[0])) return undefined;
    const isElementWise = ({ user, view }: Use): boolean =>
      this.#groupOf.get(user) !== group ||
      ((user.kind === 'map' || user.kind === 'part') && group.members.includes(user) && isWhole(view));
    if (!this.#uses.get(primitive)!.every(isElementWise)) return undefined;
    const constraints = constraintsOf(primitive);
    if (!constraints.length) return group.shape;
    const shape = commonRefinement([group.shape, ...constraints]);
    // Splitting the innermost axis of a product would shorten its vectors.
    const columns = reduction?.args.length === 2 ? constraintsOf(reduction)[0].findLast((size) => size > 1) : undefined;
    return columns === undefined || shape?.at(-1) === columns ? shape : undefined;
  }

  #feedsOf(reduction: Primitive, group: Group): Feed[] {
    // Each element of a product's factors is read many times, so they are computed beforehand.
    if (reduction.kind === 'reduce' && reduction.args.length > 1) return [...reduction.args];
    let room = MAX_MEMBERS;
    const expand = (view: View, user: Primitive): Feed => {
      const primitive = view.source;
      const uses = this.#uses.get(primitive)!;
      const isPrivate = !this.results.has(primitive) && uses.every((use) => use.user === user);
      const canInline = (primitive.kind === 'map' || primitive.kind === 'lookup') && isPrivate;
      const args = canInline && room-- > 0 ? argsThrough(view) : undefined;
      if (!args) return view;
      this.#groupOf.set(primitive, group);
      return { primitive, args: primitive.kind === 'map' ? expandAll(args, primitive) : args };
    };
    // A square names its argument twice. It is computed on the spot only if both are the same view.
    const expandAll = (views: readonly View[], user: Primitive): Feed[] => {
      const feeds = new Map<Primitive, Feed>();
      return views.map((view) => {
        const twins = views.filter((other) => other.source === view.source);
        if (twins.some((twin) => !sameView(twin, view))) return view;
        if (!feeds.has(view.source)) feeds.set(view.source, expand(view, user));
        return feeds.get(view.source)!;
      });
    };
    // A scatter's indices are read from memory.
    return [expand(reduction.args[0], reduction)];
  }
}

export function fuse(results: readonly Primitive[]): Task<Group[]> {
  return new Fuser(liveInOrder(results), new Set(results)).groups();
}
