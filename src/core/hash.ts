/** Differs between processes, so that no list of keys collides in all of them. */
export const HASH_SEED = (Math.random() * 2 ** 32) | 0;

/** Takes one more 32-bit number into a hash that is for tables in memory. */
export const mixHash = (hash: number, value: number): number => Math.imul(hash ^ value, 0x9e3779b1);
