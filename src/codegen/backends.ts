// Chooses and opens a back end.
import { StatusError, messageOf } from '../core/status.js';
import { debugLog } from '../platform/debug.js';
import { settings, type BackendName } from '../platform/settings.js';
import { openArmBackend } from './arm/backend.js';
import type { Backend } from './backend.js';
import type { Target } from './ir.js';
import { openWasmBackend } from './wasm/backend.js';
import { openX86Backend } from './x86/backend.js';

const BEST_FIRST = ['avx512', 'avx2', 'neon', 'wasm'] as const;

/** Throws `UNAVAILABLE`, with the reason, where this machine cannot run it. */
export function openBackend(name: Exclude<BackendName, 'plain'>, threads: number): Backend {
  try {
    if (name === 'wasm') return openWasmBackend(threads);
    return name === 'neon' ? openArmBackend(threads) : openX86Backend(name, threads);
  } catch (cause) {
    throw new StatusError('UNAVAILABLE', `The ${name} back end is unavailable: ${messageOf(cause)}`, { cause });
  }
}

function tryBackend(name: Target['name'], threads: number): Backend | undefined {
  try {
    return openBackend(name, threads);
  } catch (error) {
    debugLog(1, () => messageOf(error));
    return undefined;
  }
}

/** The best comes first. */
export function availableBackends(): Target['name'][] {
  return BEST_FIRST.filter((name) => tryBackend(name, 1));
}

function chooseBackend(): Backend | undefined {
  const { backend: asked, threads } = settings();
  let backend: Backend | undefined;
  if (asked === undefined) for (const name of BEST_FIRST) backend ??= tryBackend(name, threads);
  else if (asked !== 'plain') backend = openBackend(asked, threads);
  debugLog(1, () => (backend ? `back end ${backend.target.name}, threads: ${threads}` : 'back end plain'));
  return backend;
}

let chosen: { readonly backend: Backend | undefined } | undefined;

/** The back end that the settings ask for, or else the best there is. Undefined means the plain path. */
export function defaultBackend(): Backend | undefined {
  return (chosen ??= { backend: chooseBackend() }).backend;
}
