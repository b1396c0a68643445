import { internal } from '../core/status.js';
import type { OpAttrs } from '../proto/generated/op-attrs.js';
import { builtInOpDef, type OpDef } from '../proto/op-def.js';
import type { OpImplementation } from './definition.js';
import type { GradientFunction } from './gradient.js';

export type OpName = keyof OpAttrs;
/** The attrs of one op; of several, those that they share. */
export type AttrsOf<N extends OpName> = Readonly<OpAttrs[N]>;

const implementations = new Map<string, OpImplementation>();

/** Implements one of TensorFlow's ops, or several that mean the same. The signature comes from the `OpDef` table. */
export function implementOp<N extends OpName>(
  names: N | readonly N[],
  implementation: OpImplementation<AttrsOf<N>>,
): void {
  for (const name of typeof names === 'string' ? [names] : names) {
    if (implementations.has(name)) throw internal(`op ${name} is implemented twice`);
    implementations.set(name, implementation as unknown as OpImplementation);
  }
}

const gradients = new Map<string, GradientFunction>();

/** Gives ops their gradient apart from `implementOp`, for those that share a kernel but not a gradient. */
export function implementGradient<N extends OpName>(
  names: N | readonly N[],
  gradient: GradientFunction<AttrsOf<N>>,
): void {
  for (const name of typeof names === 'string' ? [names] : names) {
    if (loadedGradient(name)) throw internal(`op ${name} has two gradients`);
    gradients.set(name, gradient as unknown as GradientFunction);
  }
}

const loadedGradient = (name: string): GradientFunction | undefined =>
  implementations.get(name)?.gradient ?? gradients.get(name);

/** The ops whose code is yet to be loaded. */
const deferred = new Map<string, { readonly computes: boolean; load(): void }>();

/**
 * The bundle for Node calls this in the place of a family's `implementOp`s, since reading every op's code would be
 * much of the start. `ops` says of each whether it computes.
 */
export function deferOps(ops: Readonly<Record<string, boolean>>, implement: () => void): void {
  const load = (): void => {
    for (const name of Object.keys(ops)) deferred.delete(name);
    implement();
  };
  for (const [name, computes] of Object.entries(ops)) deferred.set(name, { computes, load });
}

export function findImplementation(name: string): OpImplementation | undefined {
  if (!implementations.has(name)) deferred.get(name)?.load();
  return implementations.get(name);
}

export function findGradient(name: string): GradientFunction | undefined {
  findImplementation(name);
  // One family may give the gradient of another's op.
  if (!loadedGradient(name)) for (const { load } of deferred.values()) load();
  return loadedGradient(name);
}

/** Whether an op has a kernel or a routine, and so is more than a mark in a graph. It loads nothing. */
export function computes(name: string): boolean {
  const loaded = implementations.get(name);
  return Boolean(loaded ? (loaded.kernel ?? loaded.routine) : deferred.get(name)?.computes);
}

const userOpDefs = new Map<string, OpDef>();

export function registerUserOp(def: OpDef, implementation: OpImplementation): void {
  userOpDefs.set(def.name, def);
  implementations.set(def.name, implementation);
}

export const findOpDef = (name: string): OpDef | undefined => builtInOpDef(name) ?? userOpDefs.get(name);
export const implementedOps = (): string[] => [...new Set([...implementations.keys(), ...deferred.keys()])].sort();
