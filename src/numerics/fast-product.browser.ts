// Only machine code has fast loops.
export const multiplyQuickly = (): boolean => false;
