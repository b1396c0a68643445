// A browser runs no loop in laps.
export const smallOutputsOf = (): undefined => undefined;
