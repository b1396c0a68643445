/** Takes one more 32-bit number into a hash that is for tables in memory. */
export const mixHash = (hash: number, value: number): number => Math.imul(hash ^ value, 0x9e3779b1);
