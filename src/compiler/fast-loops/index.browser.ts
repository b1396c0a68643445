// WebAssembly cannot work on JavaScript's own arrays.
export const fastLoopsOf = (): undefined => undefined;
