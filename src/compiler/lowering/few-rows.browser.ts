// A browser's bundle has no room for this rewrite.
export const gainsFromTurning = (): boolean => false;
