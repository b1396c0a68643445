// Collects a kernel's machine operations, and folds loads into the operations that use them.
import type { IntOperand, IntRegister } from '../ir.js';
import type { Machine } from './machine.js';
import { NONE, type Memory } from './operands.js';
import {
  ADDRESSED,
  INT_FILE,
  VECTOR_FILE,
  operation,
  type Emit,
  type Node,
  type Operation,
  type Program,
} from './program.js';

/** How many operations a load may move past. */
const FOLD_WINDOW = 12;

const emitNothing: Emit = () => {};

export class ProgramWriter {
  readonly files: number[];
  readonly constants: (readonly number[] | undefined)[];
  /** The jumps to the kernel's failing exit. */
  readonly failures: number[] = [];
  #block: Node[] = [];
  readonly #foldable = new Set<Operation>();
  readonly #readCounts: number[];

  constructor(
    readonly machine: Machine,
    valueCount: number,
  ) {
    this.files = new Array<number>(valueCount).fill(VECTOR_FILE);
    this.constants = new Array<undefined>(valueCount).fill(undefined);
    this.#readCounts = new Array<number>(valueCount).fill(0);
  }

  newValue(file: number): number {
    this.constants.push(undefined);
    this.#readCounts.push(0);
    return this.files.push(file) - 1;
  }

  /** The IR's registers count as vectors until they come through here. */
  markInt({ id }: IntRegister): number {
    this.files[id] = INT_FILE;
    return id;
  }

  /** See `Operation` for the parameters. Gives `target`. */
  add(target: number, sources: number[], inMemory: number, ties: number, emit: Emit, address?: Memory): number {
    for (let i = 0; i < sources.length; i++) if (sources[i] !== ADDRESSED) this.#readCounts[sources[i]]++;
    this.#block.push(operation(target, sources, inMemory, ties, emit, address));
    return target;
  }

  /** A load of a whole vector or a broadcast, which another instruction could do in passing. */
  addFoldableLoad(target: number, address: Memory, emit: Emit): void {
    const load = operation(target, [ADDRESSED], 0, 0, emit, address);
    this.#foldable.add(load);
    this.#block.push(load);
  }

  /** The allocator does the copying, if the source is still needed. */
  copy(target: number, source: number): number {
    return this.add(target, [source], 0, 1, emitNothing);
  }

  setInt(target: number, a: IntOperand): number {
    if (typeof a !== 'number') return this.copy(target, a.id);
    return this.add(target, [], 0, 0, (register) => this.machine.setInt(register, a));
  }

  /** An immediate is given a value of its own. */
  intValue(a: IntOperand): number {
    return typeof a === 'number' ? this.setInt(this.newValue(INT_FILE), a) : a.id;
  }

  repeat(count: IntOperand, writeBody: () => void): void {
    const counter = this.setInt(this.newValue(INT_FILE), count);
    const mayBeEmpty = typeof count !== 'number' || count < 1;
    const body = this.#nested(writeBody);
    this.#block.push({ kind: 'loop', counter, mayBeEmpty, body });
  }

  /** See `Branch`. */
  branch(unless: number, writeThen: () => void, writeOtherwise: () => void): void {
    const [then, otherwise] = [this.#nested(writeThen), this.#nested(writeOtherwise)];
    this.#block.push({ kind: 'branch', unless, then, otherwise });
  }

  #nested(write: () => void): Node[] {
    const outer = this.#block;
    const inner = (this.#block = []);
    write();
    this.#block = outer;
    return inner;
  }

  finish(): Program {
    this.#foldLoads(this.#block);
    return { body: this.#block, files: this.files, constants: this.constants };
  }

  #foldLoads(block: Node[]): void {
    let kept = 0;
    for (let i = 0; i < block.length; i++) {
      const node = block[i];
      if (node.kind === 'loop') this.#foldLoads(node.body);
      else if (node.kind === 'branch') for (const arm of [node.then, node.otherwise]) this.#foldLoads(arm);
      else if (
        node.address &&
        this.#foldable.has(node) &&
        this.#readCounts[node.target] === 1 &&
        fold(node, block, i + 1)
      )
        continue;
      block[kept++] = node;
    }
    block.length = kept;
  }
}

/** Hands the load's address to its only reader, if nothing on the way there could change what it reads. */
function fold(load: Operation, block: readonly Node[], from: number): boolean {
  const { base, index } = load.address!;
  for (let i = from; i < Math.min(block.length, from + FOLD_WINDOW); i++) {
    const node = block[i];
    if (node.kind !== 'operation') return false;
    const source = node.sources.indexOf(load.target);
    if (source >= 0) {
      if (node.address || !(node.inMemory & (1 << source))) return false;
      node.sources[source] = ADDRESSED;
      node.address = load.address;
      return true;
    }
    const { target } = node;
    if (target === NONE || target === base || target === index || target === load.target) return false;
  }
  return false;
}
