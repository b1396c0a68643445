// A browser's bundle has no room for the table.
export function numberIntegers(): undefined {}
