// WebAssembly addresses only its own memory.
import type * as full from './loans.js';

export const planLoans: typeof full.planLoans = () => undefined;
