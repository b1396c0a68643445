// Only machine code has fast loops. The bundler drops calls of empty functions, and what hangs on them.
import type { DType } from './dtype.js';
import type { Shape } from './shape.js';
import { Tensor } from './tensor.js';

export function fastLoops(): undefined {}
export function allocateUncleared(): undefined {}

export const allocateZeros = (dtype: DType, shape: Shape): Tensor => Tensor.allocate(dtype, shape);
export const allocateToOverwrite = allocateZeros;
