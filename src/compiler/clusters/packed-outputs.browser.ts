// A browser's bundle has no room for it, so every output leaves as lanes.
export function packedOutput(): undefined {}
