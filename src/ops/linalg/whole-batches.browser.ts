// Only machine code has fast loops.
export const factorAll = undefined;
export const solveAll = undefined;
