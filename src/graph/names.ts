// How nodes and tensors are named.
import { invalidArgument } from '../core/status.js';

/** The index of a control edge, `^node`. */
export const CONTROL = -1;

export interface TensorName {
  readonly node: string;
  readonly index: number;
}

/** Reads `node`, `node:1` or `^node`. */
export function parseTensorName(name: string): TensorName {
  if (name.startsWith('^')) return { node: name.slice(1), index: CONTROL };
  const colon = name.lastIndexOf(':');
  const suffix = name.slice(colon + 1);
  return colon > 0 && /^\d+$/.test(suffix)
    ? { node: name.slice(0, colon), index: Number(suffix) }
    : { node: name, index: 0 };
}

/** As a `NodeDef` writes an input. */
export function formatTensorName({ node, index }: TensorName): string {
  if (index === CONTROL) return `^${node}`;
  return index ? `${node}:${index}` : node;
}

/** The node or argument that an input comes from, in a graph or in a function. */
export function sourceOf(input: string): string {
  const colon = input.indexOf(':');
  return input.slice(input.startsWith('^') ? 1 : 0, colon < 0 ? undefined : colon);
}

export function checkNodeName(name: unknown): void {
  if (typeof name === 'string' && /^[A-Za-z0-9.][\w./>-]*$/.test(name)) return;
  throw invalidArgument(
    `'${String(name)}' cannot name a node: use letters, digits and '.', then also '_', '/' and '-'`,
  );
}

/** Makes `name`, `name_1`, `name_2` and so on, without counting from the start each time. */
export class UniqueNames {
  readonly #counts = new Map<string, number>();

  constructor(
    private readonly isTaken: (name: string) => boolean,
    private readonly firstSuffix = 1,
  ) {}

  from(base: string): string {
    let count = this.#counts.get(base) ?? 0;
    const candidate = (): string => (count ? `${base}_${this.firstSuffix + count - 1}` : base);
    while (this.isTaken(candidate())) count++;
    this.#counts.set(base, count);
    return candidate();
  }
}

export const describeNode = (name: string, type: string): string => `node '${name}' (${type})`;
