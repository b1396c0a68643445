// Turns a fused group into a nest, and the buffers that its slots stand for.
import { termsUnder, type Nest, type Term } from '../../codegen/kernels/nest.js';
import { range } from '../../core/shape.js';
import { internal } from '../../core/status.js';
import type { Primitive, PrimitiveOf, View } from '../primitives/primitive.js';
import { denseView, layoutKey, restrided, withLayout } from '../primitives/view.js';
import { placeOf, type Feed, type Group } from './fusion.js';

export interface Step {
  /** The node whose work dominates. */
  readonly name: string;
  /** The ops that it fuses. */
  readonly ops: readonly string[];
  readonly nest: Nest;
  /** For each slot. */
  readonly operands: readonly View[];
}

/** Machine code checks no bounds, so nothing is generated from a view that leaves its buffer. */
function checkBounds({ source, shape, strides, offset }: View, lookedUp = 0): void {
  let [first, last] = [offset + Math.min(lookedUp, 0), offset + Math.max(lookedUp, 0)];
  for (const [axis, size] of shape.entries()) {
    first += Math.min((size - 1) * strides[axis], 0);
    last += Math.max((size - 1) * strides[axis], 0);
  }
  if (!(first >= 0 && last < source.size && Number.isInteger(first) && Number.isInteger(last))) {
    throw internal(`a kernel would reach elements ${first} to ${last} of a buffer of ${source.size}`);
  }
}

class NestBuilder {
  readonly operands: View[] = [];
  readonly terms: Term[] = [];
  readonly ops = new Set<string>();
  readonly #slots = new Map<string, number>();
  readonly #termOf = new Map<Primitive | Feed | string, number>();
  readonly shape: readonly number[];
  /** A zero for each reduced axis. */
  readonly #unmoved: readonly number[];

  constructor(private readonly group: Group) {
    const reduction = group.reduction?.primitive;
    const reduced = reduction?.args[0].shape.slice(reduction.keptRank) ?? [];
    this.shape = group.shape.concat(reduced);
    this.#unmoved = reduced.map(() => 0);
  }

  /** A view of the group's space, in the space of the whole nest. */
  #outer(view: View): View {
    const { strides } = restrided(view, this.group.shape)!;
    return withLayout(view, this.shape, strides.concat(this.#unmoved));
  }

  /** A slot that starts where the view does. */
  #ownSlot(view: View, lookedUp?: number): number {
    checkBounds(view, lookedUp);
    return this.#slotFor(`${view.source.id}@${layoutKey(view)}`, view);
  }

  /** Views that differ only in where they start share a slot, and so a pointer. */
  #access(view: View): { slot: number; offset: number } {
    checkBounds(view);
    const slot = this.#slotFor(`${view.source.id}*${view.strides.join()}`, view);
    return { slot, offset: view.offset - this.operands[slot].offset };
  }

  #slotFor(key: string, view: View): number {
    if (!this.#slots.has(key)) this.#slots.set(key, this.operands.push(view) - 1);
    return this.#slots.get(key)!;
  }

  #add(key: Primitive | Feed | string, term: () => Term): number {
    if (!this.#termOf.has(key)) this.#termOf.set(key, this.terms.push(term()) - 1);
    return this.#termOf.get(key)!;
  }

  #load({ slot, offset }: { slot: number; offset: number }): number {
    return this.#add(`${slot}+${offset}`, () => ({ op: 'load', slot, offset }));
  }

  #term<A>(primitive: Primitive, args: readonly A[], viewOf: (arg: A) => View, termOf: (arg: A) => number): Term {
    if (primitive.kind === 'map') return { op: primitive.op, args: args.map(termOf) };
    if (primitive.kind !== 'lookup') return { op: 'total' };
    const { stride, limit } = primitive;
    const slot = this.#ownSlot(viewOf(args[0]), stride * (limit - 1));
    return { op: 'lookup', slot, indexSlot: this.#ownSlot(viewOf(args[1])), stride, limit };
  }

  #feed(feed: Feed): number {
    const inner = (view: Feed): View => restrided(view as View, this.shape)!;
    // A factor may be packed, so it shares its slot with nothing else.
    if (!('primitive' in feed)) return this.#load({ slot: this.#ownSlot(inner(feed)), offset: 0 });
    const term = this.#add(feed, () => this.#term(feed.primitive, feed.args, inner, (arg) => this.#feed(arg)));
    this.ops.add(feed.primitive.provenance.op);
    return term;
  }

  reduction(): Nest['reduction'] {
    if (!this.group.reduction) return undefined;
    const { primitive, feeds } = this.group.reduction;
    const args = feeds.map((feed) => this.#feed(feed));
    this.ops.add(primitive.provenance.op);
    return {
      combiner: primitive.combiner,
      ...(primitive.kind === 'scatter' && { scatters: true }),
      term: args.length === 1 ? args[0] : this.terms.push({ op: 'multiply', args }) - 1,
    };
  }

  #scatterStores(scatter: PrimitiveOf<'scatter'>): Nest['stores'] {
    const { limit, args } = scatter;
    const stride = scatter.size / limit;
    const slot = this.#ownSlot(this.#outer(denseView(scatter, this.group.shape)), stride * (limit - 1));
    const indexSlot = this.#ownSlot(restrided(args[1], this.shape)!);
    return [{ slot, offset: 0, term: this.terms.push({ op: 'lookup', slot, indexSlot, stride, limit }) - 1 }];
  }

  #stencilStores({ args, circuit, places, provenance }: PrimitiveOf<'stencil'>): Nest['stores'] {
    this.ops.add(provenance.op);
    const terms = args.map((view) => this.#load(this.#access(this.#outer(view))));
    for (const step of circuit.steps)
      terms.push(this.terms.push({ op: step.op, args: step.args.map((i) => terms[i]) }) - 1);
    return places.map((place, i) => ({ ...this.#access(this.#outer(place)), term: terms[circuit.results[i]] }));
  }

  stores(): Nest['stores'] {
    const { members, stored, shape } = this.group;
    if (members[0].kind === 'stencil') return this.#stencilStores(members[0]);
    if (members[0].kind === 'scatter') return this.#scatterStores(members[0]);
    const outer = (view: View): View => this.#outer(view);
    const termOf = (view: View): number => this.#termOf.get(view.source) ?? this.#load(this.#access(outer(view)));
    for (const member of members.toReversed()) {
      this.ops.add(member.provenance.op);
      if (member.kind === 'part') this.#termOf.set(member, termOf(member.args[0]));
      else this.#add(member, () => this.#term(member, member.args, outer, termOf));
    }
    return stored.map((member) => ({
      ...this.#access(outer(member.kind === 'part' ? placeOf(member) : denseView(member, shape))),
      term: this.#termOf.get(member)!,
    }));
  }
}

export function stepOf(group: Group): Step {
  const builder = new NestBuilder(group);
  const [reduction, stores] = [builder.reduction(), builder.stores()];
  const { operands, terms, shape } = builder;
  const axes = range(shape.length).map((axis) => ({
    size: shape[axis],
    reduced: axis >= group.shape.length,
    strides: operands.map((view) => view.strides[axis]),
  }));
  const nest = { slotCount: operands.length, axes, terms, reduction, stores };
  const { name } = (group.reduction?.primitive ?? group.members[0]).provenance;
  return { name, ops: [...builder.ops], nest, operands };
}

/** Whether one of a step's stores may go where it reads `source`: each element is read before it is overwritten. */
export function canOverwrite({ nest, operands }: Step, source: Primitive, store: number): boolean {
  const slots = range(operands.length).filter((slot) => operands[slot].source === source);
  const [slot, target] = [slots[0], operands[nest.stores[store].slot]];
  if (nest.reduction?.scatters) return false;
  if (slots.length !== 1 || target.source.kind === 'assembly' || target.source.size !== source.size) return false;
  const reads = nest.terms.filter(
    (term) => 'slot' in term && (term.slot === slot || (term.op === 'lookup' && term.indexSlot === slot)),
  );
  const [read] = reads;
  if (reads.length !== 1 || read.op !== 'load' || layoutKey(operands[slot]) !== layoutKey(target)) return false;
  const earlier = nest.stores.slice(0, store + 1).map(({ term }) => term);
  return termsUnder(nest, earlier).includes(read);
}
