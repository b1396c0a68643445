// Only machine code has fast loops.
export const computeAll = (): undefined => undefined;
