// There are no fast loops in a browser, so no tensor is ever taken from them.
export const Transients = undefined;
