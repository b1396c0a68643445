// A browser uses no array again.
export const borrowingsOf = undefined;
