// Runs kernels as WebAssembly SIMD.
import { cacheSizes } from '../../platform/cores.js';
import type { Backend } from '../backend.js';
import { Builder, at } from '../builder.js';
import type { Target } from '../ir.js';
import { threadedBackend, type Engine } from '../threaded-backend.js';
import { LANES, generateModule } from './generate.js';
import { Heap } from './heap.js';
import { CHAIN_RUNNER, WasmRunner, publishKernel } from './runner.js';

/** V8 keeps two of x86-64's sixteen for itself. */
const VECTOR_REGISTERS = 14;

/** Whether the engine has the relaxed multiply-add, takes its operands in the standard order, and rounds once. */
function fusesMultiplyAdd(heap: Heap, runner: WasmRunner, target: Target): boolean {
  const b = new Builder(target);
  b.store(at(b.args), b.multiplyAdd(b.float(1 + 2 ** -13), b.float(1 - 2 ** -13), b.float(-1)), 1);
  const { module, constants } = generateModule(b.finish(), true);
  if (!WebAssembly.validate(module)) return false;
  const kernel = publishKernel(heap, module, constants);
  const answer = heap.allocate(4);
  runner.runTile(kernel.handle, answer.address, 0, 0);
  const [result] = new Float32Array(answer.words.buffer, answer.address, 1);
  answer.free();
  kernel.free();
  return result === -(2 ** -26);
}

function openEngine(): Engine {
  const heap = new Heap();
  const runner = new WasmRunner(heap.memory);
  const unfused: Target = {
    name: 'wasm',
    lanes: LANES,
    vectorRegisters: VECTOR_REGISTERS,
    hasFusedMultiplyAdd: false,
    loadsEarly: true,
    ...cacheSizes(),
  };
  const hasFusedMultiplyAdd = fusesMultiplyAdd(heap, runner, unfused);
  return {
    target: { ...unfused, hasFusedMultiplyAdd },
    allocate: (byteLength) => heap.allocate(byteLength),
    compile(code) {
      const { module, constants } = generateModule(code, hasFusedMultiplyAdd);
      return publishKernel(heap, module, constants);
    },
    runTile: runner.runTile,
    chainRunner: CHAIN_RUNNER,
    workerSetup: { kind: 'wasm', memory: heap.memory },
  };
}

let engine: Engine | undefined;

/** Throws where the heap cannot be reserved. */
export function openWasmBackend(threads: number): Backend {
  return threadedBackend(threads, (engine ??= openEngine()));
}
