// A browser's bundle has no room for the quicker way.
export const decay = (x: number): number => Math.exp(-x);
