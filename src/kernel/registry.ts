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
    if (findGradient(name)) throw internal(`op ${name} has two gradients`);
    gradients.set(name, gradient as unknown as GradientFunction);
  }
}

export const findGradient = (name: string): GradientFunction | undefined =>
  implementations.get(name)?.gradient ?? gradients.get(name);

const userOpDefs = new Map<string, OpDef>();

export function registerUserOp(def: OpDef, implementation: OpImplementation): void {
  userOpDefs.set(def.name, def);
  implementations.set(def.name, implementation);
}

export const findOpDef = (name: string): OpDef | undefined => builtInOpDef(name) ?? userOpDefs.get(name);
export const findImplementation = (name: string): OpImplementation | undefined => implementations.get(name);
export const implementedOps = (): string[] => [...implementations.keys()].sort();
