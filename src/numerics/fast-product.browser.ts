// Only machine code has fast loops.
export function multiplyQuickly(): undefined {}
export function sumQuickly(): undefined {}
