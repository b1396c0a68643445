import { createRequire } from 'node:module';
import { messageOf, StatusError } from '../core/status.js';
import { codeLocation } from './location.js';

/** The part of koffi that is used. It is spelt out here because the package may not be installed. */
export interface Koffi {
  load(path: string | null): { func<F>(definition: string): F };
  proto(result: string, parameters: string[]): unknown;
  pointer(type: unknown): unknown;
  decode<F>(address: bigint, type: unknown): F;
  view(address: bigint, byteLength: number): ArrayBuffer;
  address(array: ArrayBufferView): bigint;
  register(callback: (...args: never[]) => void, type: unknown): bigint;
  sizeof(type: string): number;
}

/** Node 20 aborts when asked for a longer view. */
export const MAX_VIEW_BYTES = 2 ** 32 - 64;

const libraries = new Map<string | null, ReturnType<Koffi['load']>>();

/** A shared library, or with null the process itself. It is kept for good, since collecting one aborts Bun. */
export function loadLibrary(path: string | null): ReturnType<Koffi['load']> {
  if (!libraries.has(path)) libraries.set(path, loadKoffi().load(path));
  return libraries.get(path)!;
}

export function loadKoffi(): Koffi {
  try {
    return createRequire(codeLocation())('koffi') as Koffi;
  } catch (cause) {
    const reason = messageOf(cause).split('\n')[0];
    throw new StatusError('UNAVAILABLE', `the optional package koffi did not load: ${reason}`, { cause });
  }
}
