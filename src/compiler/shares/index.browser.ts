// A browser's bundle has no room for these, so a cluster is compiled for each set of sizes.
export const sharesIn = (): undefined => undefined;
export const splitByShares = <T>(stretch: T): T[] => [stretch];
export const withPadding = (...args: unknown[]): unknown => args.at(-1);
