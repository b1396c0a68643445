// In a browser, the ops of uncommon.ts take the plain path.
export {};
