// Only machine code has fast loops.
export function computeAll(): undefined {}
