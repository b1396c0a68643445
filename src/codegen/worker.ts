// The script of each thread in a back end's pool.
import { nativeCaller } from '../platform/native.js';
import { serveTiles } from '../platform/thread-pool.js';
import type { WorkerSetup } from './threaded-backend.js';
import { WasmRunner } from './wasm/runner.js';

serveTiles((setup: WorkerSetup) =>
  setup.kind === 'native' ? nativeCaller(setup.trampoline) : new WasmRunner(setup.memory).runTile,
);
