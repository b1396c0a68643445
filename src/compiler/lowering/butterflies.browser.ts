// A browser's bundle has no room for these, so each of its transforms is two products.
export const butterflyRadices = (): number[] => [];
export const butterflies = (): never => undefined as never;
